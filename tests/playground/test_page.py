"""The playground in Chromium, against the real server and a scripted model."""

import json
import random
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.fake_backend import Answer
from tests.fakes import sectioned, verdict
from tests.playground.steps import SALES, ask, images_in, run, send_file
from tests.servers import ROOT, script, serving, wait_until

WRONG = sectioned("North", "The tallest bar is North, at 42.")
RIGHT = sectioned("South", "The tallest bar is South, at 67.")
ENDLESS = Answer("<SUMMARY>Find the bar.</SUMMARY><CAPTION>A chart" + " still" * 1500, delay=0.1)
MARKUP = '<img src=x onerror="alert(1)"><b>bold</b> &amp;'
PHONE = {"width": 320, "height": 640}


def test_a_verified_run_by_keyboard_alone(page, backend):
    script(backend, WRONG, verdict("No", "North is not tallest."), RIGHT, verdict("Yes"))
    for key in ["Tab"] * 10 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_label("Question")).to_be_focused()
    for key in ["Tab", *["ArrowRight"] * 3, "Shift+Tab", "Enter"]:
        page.keyboard.press(key)

    expect(page.locator("#answer")).to_have_text("South")
    expect(page.locator("#result > :first-child")).to_have_text('Corrected from "North".')
    assert len(images_in(backend.requests[0])) == 1
    expect(page.locator("#result")).to_contain_text("the verifier passed the answer")
    expect(page.locator("#result dt")).to_have_text(["Mode", "Chosen", "Tokens", "Time"])
    first, second = page.locator("#rounds > li").all()
    expect(first.locator("dt")).to_have_text(["summary", "caption", "reasoning", "conclusion"])
    expect(first.locator(".review.no:not(.finding)")).to_contain_text("North is not tallest.")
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


def test_a_vote_shows_its_tally_and_errors_and_nothing_of_the_earlier_run(page, backend):
    script(backend, ENDLESS, "North", Answer(error="no room"), "South")
    ask(page)
    expect(page.locator("#rounds")).to_contain_text("A chart")
    page.get_by_text("Options").click()
    page.get_by_label("Samples").fill("4")
    ask(page, mode="vote")
    expect(page.locator("#answer")).to_have_text("South")
    expect(page.locator("#rounds h3")).to_have_text([f"Sample {n}" for n in range(1, 5)])
    expect(page.locator("#tally span")).to_have_text(["South", "North"])
    expect(page.locator("#tally b")).to_have_text(["2 votes", "1 vote"])
    expect(page.locator("#remarks")).to_contain_text("1 of 4 samples failed")
    expect(page.locator("#rounds > li:has(.badge.no)")).to_contain_text("no room")
    expect(page.locator("#rounds")).not_to_contain_text("A chart")


def test_model_text_stays_text_and_fits_a_phone(page, backend):
    page.set_viewport_size(PHONE)
    script(backend, "x" * 400, verdict("No", MARKUP), sectioned(MARKUP), verdict("Yes"))
    ask(page, MARKUP, "verify")
    for place in [
        "#answer",
        "#asked",
        "#remarks",
        ".review.no p",
        "#rounds > li:last-child ins >> nth=-1",
    ]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#output :is(img, b)")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def brightness(page, scheme):
    page.emulate_media(color_scheme=scheme)
    return int(page.evaluate(r"getComputedStyle(document.body).background.match(/\d+/)[0]"))


def test_the_colours_follow_the_system(page):
    assert brightness(page, "dark") < 60 < 200 < brightness(page, "light")


def test_images_can_be_dropped_pasted_picked_and_removed(page, backend):
    for how in ["drop", "paste"]:
        send_file(page, how, f"{how}.png", SALES.read_bytes())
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

    page.route("**/v1/sherlock/*", lambda route: route.fulfill(body=": keep-alive\n\n"))
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("connection was lost")


def test_a_file_that_cannot_be_read_is_refused_at_once(page, tmp_path):
    contents = {"empty.png": b"", "notes.jpg": b"Buy milk.", "cut.pdf": b"%PDF-1.7\n1 0 obj"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    page.set_viewport_size(PHONE)
    page.set_input_files("#image-file", [SALES, *(tmp_path / name for name in contents)])
    for words in ["empty.png: the file is empty", "notes.jpg: ", "cut.pdf: "]:
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("#images li")).to_have_count(1)


def test_cancel_and_errors_stay_on_a_phones_screen(page, backend):
    page.set_viewport_size(PHONE)
    script(backend, Answer("A line.\n" * 100 + "Last" + " still" * 1500, delay=0.005))
    ask(page)
    expect(page.locator("#rounds")).to_contain_text("Last")
    expect(page.locator("#cancel")).to_be_in_viewport()
    script(backend, Answer("A line.\n" * 100, error="out of memory"))
    ask(page)
    expect(page.get_by_role("alert")).to_be_in_viewport()


def test_a_server_that_goes_away_is_named_and_one_that_returns_is_met(page, backend):
    script(backend, "South")
    with serving("--backend", backend.url) as address:
        page.goto(address)
        for mode in ["verify", "critique"]:
            page.get_by_role("radio", name=mode).check()
            expect(page.locator("#mode-help")).to_contain_text("--verifier-model")
        page.route("**/story", lambda route: route.abort())
        ask(page, mode="direct")
        expect(page.locator("#answer")).to_have_text("South")
    page.get_by_role("button", name="A receipt").click()
    expect(page.locator("#file-problem")).to_contain_text("could not be reached")
    page.set_input_files("#image-file", SALES)
    ask(page, mode="critique")
    expect(page.locator("#problem")).to_contain_text("could not be reached")

    port = address.rpartition(":")[2]
    with serving("--backend", backend.url, "--verifier-backend", "self", port=port):
        page.get_by_role("radio", name="critique").click()
        expect(page.locator("#mode-help")).not_to_contain_text("--verifier-model")
        expect(page.locator("#images img")).to_have_count(1)


def test_nothing_hidden_carries_over_to_another_question(page, backend):
    page.get_by_role("button", name="Extract fields").click()
    page.get_by_text("Fields to extract").click()
    expect(page.locator("#schema summary")).to_contain_text("invoice_number")
    page.get_by_text("Options").click()
    page.get_by_label("Draft").fill("Purple")
    page.get_by_label("Rounds", exact=True).and_(page.locator("input")).fill("1")
    page.get_by_text("Options").click()
    expect(page.locator("#settings summary span")).to_have_text("rounds: 1 · draft: Purple")
    page.get_by_role("button", name="No text").click()
    expect(page.locator("#settings summary span")).to_have_text("rounds: 1")
    script(backend, "Green")
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_have_text("Green")
    assert "Purple" not in page.locator("#run").inner_text()

    page.get_by_role("button", name="A wrong draft").click()
    expect(page.locator("#settings summary")).to_contain_text("draft")
    send_file(page, "paste", "image.png", SALES.read_bytes())
    expect(page.locator("#settings summary")).not_to_contain_text("draft")
    page.get_by_role("button", name="A wrong draft").click()
    page.get_by_role("button", name="Remove sales.png").click()
    expect(page.locator("#settings summary")).not_to_contain_text("draft")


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
    expect(page.locator("#headline")).to_contain_text("not corrected")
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


@pytest.mark.parametrize("name", ["trace.json", "vote.jsonl", "evaluation/traces.jsonl"])
def test_what_the_first_release_stored_opens(page, name):
    page.set_input_files("#trace-file", ROOT / "tests/stored/v1" / name)
    expect(page.locator("#headline")).to_have_text(re.compile("^(Not corrected|Changed from)"))
    expect(page.locator("#rounds > .chosen")).to_have_count(1)


def test_the_report_fits_a_phone_and_follows_the_theme(page, backend, tmp_path):
    script(backend, "North", "North", "South")
    (tmp_path / "rows.csv").write_text(f"question,answer,category\nWhich?,South,{'long' * 30}\n")
    command = "sherlock-infer eval rows.csv --modes correct,vote --out report"
    run("bash", command, tmp_path, SHERLOCK_BACKEND=backend.url)
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "report/report.html").as_uri())
    assert brightness(page, "dark") < 60 < 200 < brightness(page, "light")
    edges = page.locator("td").evaluate_all(
        "all => all.map(td => td.getBoundingClientRect().right)"
    )
    assert 0 < min(edges) < max(edges) <= PHONE["width"]
    expect(page.locator(".best")).to_have_count(1)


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
