"""The code that the playground copies, run as it was copied."""

import sys

import httpx
from playwright.sync_api import expect

from tests.fake_backend import last_text
from tests.playground.steps import EXAMPLES, SALES, ask, images_in, run, send_file
from tests.servers import script, serving

LANGUAGES = [("curl", "sh"), ("SDK code", sys.executable)]
SCHEMA = """{"type": "object", "additionalProperties": false,
    "properties": {"it's": {"type": ["string", "null"], "default": null}}}"""


def copy(page, label):
    page.get_by_role("button", name=f"Copy {label}").click()
    expect(page.locator("#code-dialog[open] h2")).to_have_text("Copied")
    page.keyboard.press("Escape")
    return page.evaluate("navigator.clipboard.readText()")


def assert_copies_ask_the_same(page, backend, folder, question, answer="South"):
    script(backend, answer)
    ask(page, question, "direct")
    expect(page.locator("#answer")).to_have_text(answer)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for label, program in LANGUAGES:
        assert "South" in run(program, copy(page, label), folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    from_page, *from_code = backend.requests
    assert len(from_code) == len(LANGUAGES)
    for request in from_code:
        assert last_text(request) == last_text(from_page)
        assert images_in(request) == images_in(from_page)
        for option in ["max_tokens", "response_format"]:
            assert request.get(option) == from_page.get(option)
    return from_page


def test_an_example_and_a_picked_file(page, backend, tmp_path):
    own = tmp_path / 'it\'s "mine", $HOME;.png'
    own.write_bytes(SALES.read_bytes())
    (tmp_path / "shapes.png").write_text("The user's own file.")
    page.get_by_role("button", name="No text").click()
    expect(page.locator("#images img")).to_have_count(1)
    page.set_input_files("#image-file", own)
    page.get_by_text("Options").click()
    page.get_by_label("Max tokens").fill("50")
    question = '@what\'s "$(this)" `here`\\n, {é}?\nSay!'
    request = assert_copies_ask_the_same(page, backend, tmp_path, question)
    assert (last_text(request), request["max_tokens"]) == (question, 50)
    assert len(images_in(request)) == 2


def test_a_pasted_image_a_page_and_a_schema(page, backend, tmp_path):
    send_file(page, "paste", "image.png", SALES.read_bytes())
    (tmp_path / "b.pdf").write_bytes((EXAMPLES / "booking.pdf").read_bytes())
    page.set_input_files("#image-file", tmp_path / "b.pdf")
    page.get_by_label("Pages").fill("2")
    page.get_by_text("Fields to extract").click()
    page.get_by_label("A JSON schema").fill(SCHEMA)
    request = assert_copies_ask_the_same(page, backend, tmp_path, "Read.", '{"it\'s": "South"}')
    assert len(images_in(request)) == 2
    assert request["response_format"]["json_schema"]["schema"]["additionalProperties"] is False


def test_a_key_is_asked_for_and_named_in_copied_code(page, backend):
    script(backend, "Hello.")
    with serving("--backend", backend.url, "--api-key", "open-sesame") as locked:
        page.goto(locked)
        expect(page.locator("dialog[open]")).to_contain_text("needs an API key")
        page.keyboard.press("Escape")
        assert "SHERLOCK_API_KEY" in copy(page, "curl")
        page.set_input_files("#image-file", SALES)
        ask(page, mode="direct")
        for key, notice in [("wrong", "needs an API key"), ("open-sesame", "was refused")]:
            expect(page.locator("dialog[open]").get_by_role("alert")).to_contain_text(notice)
            page.get_by_label("The key that").fill(key)
            page.keyboard.press("Enter")
        expect(page.locator("#images img")).to_have_count(1)
        ask(page, mode="direct")
        expect(page.locator("#answer")).to_have_text("Hello.")
        for label, program in LANGUAGES:
            code = copy(page, label)
            assert "open-sesame" not in code
            assert "SHERLOCK_API_KEY" in page.locator("#code-notes").text_content()
            assert "Hello." in run(program, code, EXAMPLES, SHERLOCK_API_KEY="open-sesame")
        assert httpx.post(f"{locked}/story", json={}).status_code == 401
