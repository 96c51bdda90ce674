"""The playground in Chromium, against the real server and a scripted model."""

import json
import random
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.fake_backend import Answer, last_text
from tests.fakes import sectioned, verdict
from tests.servers import ROOT, environment, script, serving, wait_until

SALES = ROOT / "app/playground/examples/sales.png"
WRONG = sectioned("North", "The tallest bar is North, at 42.")
RIGHT = sectioned("South", "The tallest bar is South, at 67.")
ENDLESS = Answer("<SUMMARY>Find the bar.</SUMMARY><CAPTION>A chart" + " still" * 1500, delay=0.1)
MARKUP = '<img src=x onerror="alert(1)"><b>bold</b> &amp;'


def ask(page, question="Which?", mode="correct"):
    page.get_by_role("radio", name=mode).check()
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()


def images_in(request):
    content = request["messages"][0]["content"]
    return [part["image_url"]["url"] for part in content if part["type"] == "image_url"]


def test_a_verified_run_by_keyboard_alone(page, backend):
    script(backend, WRONG, verdict("No", "North is not tallest."), RIGHT, verdict("Yes"))
    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_label("Question")).to_be_focused()
    for key in ["Tab", "ArrowRight", "Shift+Tab", "Enter"]:
        page.keyboard.press(key)

    expect(page.locator("#answer")).to_have_text("South")
    assert len(images_in(backend.requests[0])) == 1
    expect(page.locator("#result")).to_contain_text("the verifier passed the answer")
    expect(page.locator("#result dt")).to_have_text(["Mode", "Chosen", "Tokens", "Time"])
    first, second = page.locator("#rounds > li").all()
    expect(first.locator("dt")).to_have_text(["summary", "caption", "reasoning", "conclusion"])
    expect(first.locator(".review.no")).to_contain_text("North is not tallest.")
    expect(second.locator("del")).to_have_text(["North,", "42.", "North"])
    expect(second.locator("ins")).to_have_text(["South,", "67.", "South"])
    expect(second.locator(".badge")).to_have_text("chosen")
    page.get_by_role("radio", name="Raw").check()
    assert second.locator("pre").text_content() == RIGHT


@pytest.mark.parametrize("how", ["button", "escape"])
def test_sections_arrive_live_and_cancelling_stops_the_model(page, backend, how):
    script(backend, ENDLESS)
    ask(page)
    expect(page.locator("#rounds dd")).to_contain_text(["Find the bar.", "A chart still"])
    page.click("#cancel") if how == "button" else page.keyboard.press("Escape")
    expect(page.locator("#result")).to_have_text("Cancelled")
    expect(page.locator("#rounds")).to_contain_text("Find the bar.")
    wait_until(lambda: backend.stats["aborted"] == 1)


def test_asking_again_shows_nothing_of_the_earlier_run(page, backend):
    script(backend, ENDLESS, "North", "South", "South")
    ask(page)
    expect(page.locator("#rounds")).to_contain_text("A chart")
    page.get_by_text("Options").click()
    page.get_by_label("Samples").fill("3")
    ask(page, mode="vote")
    expect(page.locator("#answer")).to_have_text("South")
    expect(page.locator("#rounds h3")).to_have_text(["Sample 1", "Sample 2", "Sample 3"])
    expect(page.locator("#rounds")).not_to_contain_text("A chart")


def test_model_text_stays_text_and_fits_a_phone(page, backend):
    page.set_viewport_size({"width": 320, "height": 640})
    script(backend, "x" * 400, verdict("No", MARKUP), sectioned(MARKUP), verdict("Yes"))
    ask(page, MARKUP, "verify")
    for place in ["#answer", "#asked", ".review.no p", "#rounds > li:last-child ins >> nth=-1"]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#output :is(img, b)")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_colours_follow_the_system(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return int(page.evaluate(r"getComputedStyle(document.body).background.match(/\d+/)[0]"))

    assert brightness("dark") < 60 < 200 < brightness("light")


def test_images_can_be_dropped_pasted_picked_and_removed(page, backend):
    send = """([how, bytes]) => {
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(bytes)], how + ".png", { type: "image/png" }));
        const Kind = how === "drop" ? DragEvent : ClipboardEvent;
        dispatchEvent(new Kind(how, { dataTransfer: files, clipboardData: files }));
    }"""
    for how in ["drop", "paste"]:
        page.evaluate(send, [how, list(SALES.read_bytes())])
        expect(page.locator("#images img")).to_have_attribute("alt", f"{how}.png")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add an image").click()
    chooser.value.set_files([SALES, SALES.with_name("shapes.png")])
    page.get_by_role("button", name="Remove sales.png").click()
    script(backend, "Two.")
    ask(page, mode="direct")
    expect(page.locator("#answer")).to_have_text("Two.")
    assert len(set(images_in(backend.requests[0]))) == 2


def test_failures_are_explained(page, backend):
    script(backend, Answer("Half an", error="out of memory"))
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("out of memory")
    expect(page.locator("#rounds")).to_contain_text("Half an")

    page.set_input_files("#image-file", __file__)
    expect(page.locator("#images img")).to_have_count(1)
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("not a readable image")

    page.route("**/v1/sherlock/*", lambda route: route.fulfill(body=": keep-alive\n\n"))
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("connection was lost")


def test_a_key_is_asked_for_and_kept_out_of_copied_code(page, backend):
    script(backend, "Hello.")
    with serving("--backend", backend.url, "--api-key", "open-sesame") as locked:
        page.goto(locked)
        for key, notice in [("wrong", "needs an API key"), ("open-sesame", "was refused")]:
            expect(page.locator("#problem")).to_contain_text(notice)
            page.get_by_label("The key that").fill(key)
            page.keyboard.press("Enter")
        expect(page.get_by_role("radio", name="critique")).to_be_disabled()
        ask(page)
        expect(page.locator("#answer")).to_have_text("Hello.")
        for label, program in [("curl", "bash"), ("SDK code", sys.executable)]:
            code = copy(page, label)
            assert "open-sesame" not in code
            assert "Hello." in run(program, code, SHERLOCK_API_KEY="open-sesame")


def copy(page, label):
    page.get_by_role("button", name=f"Copy {label}").click()
    expect(page.locator("#code-title")).to_contain_text("Copied")
    page.keyboard.press("Escape")
    return page.evaluate("navigator.clipboard.readText()")


def run(program, code, folder=None, **variables):
    options = {"cwd": folder, "env": environment(**variables), "text": True, "timeout": 120}
    return subprocess.check_output([program, "-c", code], **options)


@pytest.mark.parametrize(("label", "program"), [("curl", "bash"), ("SDK code", sys.executable)])
def test_copied_code_sends_the_same_request(page, backend, tmp_path, label, program):
    own = tmp_path / 'it\'s "mine", $HOME;.png'
    own.write_bytes(SALES.with_name("shapes.png").read_bytes())
    page.locator("#examples button").first.click()
    expect(page.locator("#images img")).to_have_count(1)
    page.set_input_files("#image-file", own)
    expect(page.locator("#images img")).to_have_count(2)
    page.get_by_text("Options").click()
    page.get_by_label("Max tokens").fill("50")
    script(backend, "South")
    question = '@what\'s "$(this)" `here`\\n, {é}?\nSay!'
    ask(page, question, "direct")
    expect(page.locator("#answer")).to_have_text("South")

    assert "South" in run(program, copy(page, label), tmp_path)
    from_page, from_code = backend.requests
    assert last_text(from_code) == question
    assert from_code["max_tokens"] == from_page["max_tokens"] == 50
    assert images_in(from_code) == images_in(from_page)
    assert len(images_in(from_code)) == 2


def test_a_saved_trace_opens_again(page, backend, tmp_path):
    script(backend, WRONG, RIGHT)
    ask(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save trace").click()
    download.value.save_as(tmp_path / "trace.json")
    live = page.locator("#run").inner_text()
    page.reload()
    expect(page.locator("#model")).to_have_text("scripted")
    page.set_input_files("#trace-file", tmp_path / "trace.json")
    expect(page.locator("#stored")).to_contain_text("trace.json")
    assert page.locator("#run").inner_text() == live
    assert "only when something independent backs it" in live

    stored = json.loads((tmp_path / "trace.json").read_text())
    for text, cause in [
        (json.dumps(stored | {"format_version": 2}), "format version 2"),
        (json.dumps(stored | {"attempts": []}), "damaged"),
        ("question,image\n", "holds no trace"),
    ]:
        (tmp_path / "other.json").write_text(text)
        page.set_input_files("#trace-file", tmp_path / "other.json")
        expect(page.get_by_role("alert")).to_contain_text(cause)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("batch rows.csv out.jsonl", "out.jsonl"),
        ("eval rows.csv --modes direct --out .", "traces.jsonl"),
    ],
)
def test_the_output_of_batch_and_eval_opens(page, backend, tmp_path, command, output):
    script(backend, RIGHT)
    rows = f"id,question,image,answer\ngood,Which?,{SALES},South\nbad,Which?,absent.png,North\n"
    (tmp_path / "rows.csv").write_text(rows)
    run("bash", f"sherlock-infer {command} || true", tmp_path, SHERLOCK_BACKEND=backend.url)
    with (tmp_path / output).open("a") as file:
        file.write('{"id": "half a li')
    page.set_input_files("#trace-file", tmp_path / output)
    expect(page.locator("#stored span")).to_contain_text("2 rows; 1 unreadable")
    names = sorted(page.locator("#stored option").all_text_contents())
    assert [name.split()[0] for name in names] == ["bad", "good"]
    page.select_option("#stored select", label=names[0])
    expect(page.get_by_role("alert")).to_contain_text("absent.png")
    page.select_option("#stored select", label=names[1])
    expect(page.locator("#answer")).to_have_text("South")


def test_a_diff_holds_both_texts(page):
    pick = random.Random(0)
    texts = [
        " ".join(pick.choices(["a", "b", "c.", "\n"], k=pick.randrange(12))) for _ in range(400)
    ]
    pairs = list(zip(texts[::2], texts[1::2], strict=True))
    diffs = page.evaluate(
        """async (pairs) => {
            const { wordDiff } = await import("./playground/static/text.js");
            return pairs.map((pair) => wordDiff(...pair));
        }""",
        pairs,
    )
    for (old, new), runs in zip(pairs, diffs, strict=True):
        assert " ".join(text for change, text in runs if change != "ins").split() == old.split()
        assert " ".join(text for change, text in runs if change != "del").split() == new.split()


def test_only_the_pages_own_files_are_served(address):
    assert "default-src 'none'" in httpx.get(address).headers["content-security-policy"]
    for path in ["__init__.py", "examples/draw.py", "static/%2e%2e/__init__.py"]:
        assert httpx.get(f"{address}/playground/{path}").status_code == 404
