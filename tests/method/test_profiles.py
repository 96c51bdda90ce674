import threading
from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sherlock_infer import Question, SetupError, connect
from sherlock_infer.profiles import PROFILE_FILE, find_profile, load_profile, released, save_profile
from sherlock_infer.profiles.prompts import correction_prompt
from tests.fake_backend import FakeBackend, last_text

STAND_IN = "Mend this.\n{Question}  \n{Example_Response}\nGo:\n"
SCRIPT = f"raise SystemExit('executed')\nCORRECTION_TEMPLATE = {STAND_IN!r}\n"
VERIFIER_STAND_IN = 'Say "Yes" or "No".\nQ: {question}\n{solution}'
VERIFIER_SCRIPT = r"""
raise SystemExit('executed')
def build(row):
    return f"Say \"Yes\" or \"No\".\nQ: {row['question']}\n{row['solution']}"
"""


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("Tuwhy/Llama-3.2V-11B-Sherlock-iter2", "sherlock"),
        ("/models/llama-3.2v-11b-sherlock-SFT/", "sherlock"),
        ("meta-llama/Llama-3.2-11B-Vision-Instruct", "llama-vision"),
        ("lhpku20010120/MM-Verify", "mm-verify"),
        ("HuggingFaceTB/SmolVLM-500M-Instruct", "smolvlm-500m"),
        ("HuggingFaceTB/SmolVLM-256M-Instruct", "smolvlm"),
        ("Qwen/Qwen3-VL-8B-Instruct", "generic"),
        ("/srv/smolvlm-tests/other-model", "generic"),
    ],
)
def test_a_model_gets_the_profile_for_its_name(model, name):
    assert find_profile(model).name == name


def test_a_profile_saved_with_the_weights_wins_and_comes_back_whole(tmp_path):
    profile = load_profile("smolvlm-500m").model_copy(update={"name": "mine", "sections": True})
    save_profile(profile, tmp_path / PROFILE_FILE)
    assert find_profile(str(tmp_path), "lhpku20010120/MM-Verify") == profile


def test_a_short_file_inherits_the_rest_however_an_editor_saved_it(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'extends = "sherlock"\r\n\r\n[templates]\r\ndirect = "Q: {question}"\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    profile = load_profile(path)
    assert (profile.name, profile.max_images, profile.templates.direct) == (
        "mine",
        1,
        "Q: {question}",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("temprature = 1", "temprature"),
        ("format_version = 2", "format_version"),
        ("extends = 'nobody'", "must be one of"),
        ("[templates]\ncorrection = 'Fix {question}'", "no {draft}"),
        ("= broken", "line 1"),
        ("", "is empty"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SetupError, match=words):
        load_profile(tmp_path / "bad.toml")


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Where a loopback server looks for the authors' script."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/script.py"
    for name, text in (("correction", STAND_IN), ("verifier", VERIFIER_STAND_IN)):
        pinned = replace(
            released.PUBLISHED[name], url=url, sha256=sha256(text.encode()).hexdigest()
        )
        monkeypatch.setitem(released.PUBLISHED, name, pinned)
    monkeypatch.setenv("SHERLOCK_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "script.py"
    server.shutdown()
    server.server_close()


def test_the_released_template_is_fetched_on_first_use_and_kept(published):
    published.write_text(SCRIPT)
    released.with_released_template(load_profile("sherlock"))
    published.unlink()
    profile = released.with_released_template(load_profile("sherlock"))
    assert (
        correction_prompt(profile, Question("Q"), "D").turns[0].text == "Mend this.\nQ  \nD\nGo:\n"
    )
    assert "D\n\nCRITIQUE:\nC" in correction_prompt(profile, Question("Q"), "D", "C").turns[0].text


@pytest.mark.parametrize("script", [None, SCRIPT.replace("Mend", "Bend"), "<html>"])
def test_a_missing_or_altered_template_stops_with_instructions(published, script):
    if script:
        published.write_text(script)
    with pytest.raises(SetupError, match="prompts fetch --from FILE"):
        released.with_released_template(load_profile("sherlock"))


@pytest.mark.parametrize("content", [STAND_IN, SCRIPT, SCRIPT.replace("\n", "\r\n")])
def test_the_template_can_be_supplied_as_a_file(published, tmp_path, content):
    (tmp_path / "copy").write_bytes(content.encode())
    assert released.fetch_template(str(tmp_path / "copy")).read_text() == STAND_IN


@pytest.mark.parametrize("supplied", [None, VERIFIER_SCRIPT, VERIFIER_STAND_IN])
async def test_mm_verify_gets_its_own_prompt_from_the_web_or_a_file(published, tmp_path, supplied):
    if supplied:
        (tmp_path / "copy").write_text(supplied)
        released.fetch_template(str(tmp_path / "copy"))
    else:
        published.write_text(VERIFIER_SCRIPT)
    async with (
        FakeBackend("{solution} 4") as generator,
        FakeBackend(model="lhpku20010120/MM-Verify") as verifier,
        connect(backend=[generator.url], verifier_backend=[verifier.url]) as sherlock,
    ):
        await sherlock.ask(None, "Sum?", mode="verify", rounds=0)
    assert last_text(verifier.requests[0]) == (
        'Say "Yes" or "No".\nQ: Sum?\n{solution} 4\n\nVerification: Let\'s verify step by step.'
    )


@pytest.mark.parametrize("script", [None, SCRIPT, VERIFIER_SCRIPT.replace("Say", "Cry")])
def test_mm_verify_does_not_start_without_its_prompt(published, script):
    if script:
        published.write_text(script)
    with pytest.raises(SetupError, match=r"verifier template.*prompts fetch --from FILE"):
        released.with_released_verifier(load_profile("mm-verify"))
