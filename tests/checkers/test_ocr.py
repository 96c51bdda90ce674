"""The real OCR, from pixels to boxes and through the front doors."""

import asyncio
import io
import json
import subprocess

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont

from sherlock_infer import Question, SetupError, Strategy, connect
from sherlock_infer.checkers.text import ocr
from sherlock_infer.engines import Session
from sherlock_infer.evaluation import Row, write_report
from tests.evaluation.samples import run_modes
from tests.fakes import ScriptedEngine, scripted
from tests.media.pictures import as_url
from tests.server.harness import events, joined, running
from tests.servers import COMMAND, backend_in_thread, environment

QUESTION = "What is the serial number?"
PLACE = (1500, 900)


def label(orientation=1):
    """Its print is too small to read at the 256 pixels that the model is given."""
    image = Image.new("RGB", (2400, 1200), "white")
    ImageDraw.Draw(image).text(PLACE, "Serial 48213", "black", ImageFont.load_default(28))
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else image
    stored.save(file, "JPEG", exif=exif)
    return file.getvalue()


def misreading():
    engine = ScriptedEngine(lambda p: "48213" if "Serial 48213" in p.turns[-1].text else "48218")
    return scripted(engine, max_edge=256)


@pytest.mark.parametrize("source", [label(), label(6), Image.open(io.BytesIO(label()))])
async def test_the_original_is_read_and_boxes_are_in_its_upright_pixels(source):
    blank = Image.new("RGB", (40, 20), "white")
    trace = await misreading().ask([blank, source], QUESTION)
    assert (trace.answer, trace.outcome) == ("48213", "corrected")
    assert [(each.size, each.seen) for each in trace.images] == [
        ((40, 20), (40, 32)),
        ((2400, 1200), (256, 128)),
    ]
    (region,) = trace.attempts[1].findings[0].regions
    assert region.image == 1
    assert region.box == pytest.approx((1500, 905, 1660, 930), abs=20)


async def test_an_image_is_read_once_for_each_caller_and_its_file_is_counted(monkeypatch):
    reads, read = [], ocr.TextReader._read
    monkeypatch.setattr(ocr.TextReader, "_read", lambda *given: reads.append(1) or read(*given))
    sherlock, data = misreading(), label()
    pictures = [await sherlock.media.load(data) for _ in range(4)]
    assert pictures[0].memory_bytes == 8 * 256 * 128 + len(data)
    await asyncio.gather(
        *(
            sherlock.run(Question(QUESTION, (picture,)), Strategy(), session=Session(caller))
            for picture, caller in zip(pictures, "aaab", strict=True)
        )
    )
    assert len(reads) == 2


@pytest.mark.parametrize("angle", [90, 180, 270])
async def test_a_photo_that_was_taken_sideways_is_read(angle):
    turned = (
        Image.open(io.BytesIO(label())).crop((1400, 800, 1800, 1000)).rotate(angle, expand=True)
    )
    assert (await scripted(ScriptedEngine("48213")).ask(turned, QUESTION)).outcome == "supported"


async def test_an_overloaded_reader_leaves_the_answer_unchecked(monkeypatch):
    monkeypatch.setattr(ocr, "_MOST_WAITING", 0)
    trace = await misreading().ask(label(), QUESTION)
    assert (trace.answer, trace.outcome) == ("48218", "unchecked")
    assert "waiting to be read" in trace.attempts[0].findings[0].note


async def test_a_bad_ocr_model_stops_the_start(tmp_path):
    with pytest.raises(SetupError, match="text checker cannot start"):
        async with connect(ocr_model=tmp_path / "absent.onnx"):
            pass


async def test_findings_stream_and_are_counted():
    async with running(misreading()) as api:
        image = as_url(label())
        stream = events(
            await api.post("/v1/sherlock/verify", question=QUESTION, image=image, stream=True)
        )
        found = [data["finding"] for name, data in stream if name == "finding"]
        assert [each["verdict"] for each in found] == ["no", "yes"]
        assert found[1] == stream[-1][1]["attempts"][1]["findings"][0]
        parts = [{"type": "image_url", "image_url": image}, {"type": "text", "text": QUESTION}]
        chat = await api.chat(messages=[{"role": "user", "content": parts}], stream=True)
        assert joined(chat) == "48213"
        assert '"48218" is not printed' in joined(chat, "reasoning")
        form = {"question": QUESTION, "checkers": "none"}
        plain = await api.http.post("/v1/sherlock/auto", data=form, files={"image": label()})
        assert plain.json()["answer"] == "48218"
        assert await api.metric("sherlock_findings_total", checker="text", verdict="no") == 2
        assert await api.metric("sherlock_outcomes_total", outcome="corrected") == 2


async def test_the_report_shows_findings_and_each_mode_pays_for_the_reading(tmp_path):
    rows = [Row("1", QUESTION, (label(),), "48213")]
    run = await run_modes(misreading(), rows, "auto,verify", tmp_path)
    first, second = (run.outcomes[arm]["1"].trace.attempts[0] for arm in ("auto", "verify"))
    assert second.check_seconds == pytest.approx(first.check_seconds, rel=0.5)
    summary = write_report(run, rows)["modes"]["auto"]
    assert summary["outcomes"] == {"corrected": {"n": 1, "accuracy": 1}}
    assert summary["checkers"]["text: no"] == {"n": 1, "accuracy": 0}
    assert "is not printed in the image" in (tmp_path / "report.html").read_text()


def test_ask_and_batch_run_the_text_checker_and_a_users_own(tmp_path):
    (tmp_path / "label.jpg").write_bytes(label())
    (tmp_path / "checks.py").write_text("def five_digits(answer):\n    return len(answer) == 5\n")
    (tmp_path / "in.csv").write_text(f"question,image\n{QUESTION},label.jpg\n")
    with backend_in_thread("48218", "48213", "48218", "48213") as backend:
        flags = ["--backend", backend.url, "--checker", "checks:five_digits"]
        shown, _ = (
            subprocess.check_output(
                [COMMAND, *work, *flags], cwd=tmp_path, env=environment(), text=True
            )
            for work in (["ask", "label.jpg", QUESTION], ["batch", "in.csv", "out.jsonl"])
        )
    assert 'text checker objects: "48218" is not printed' in shown
    assert "five_digits checker passed" in shown and 'Corrected from "48218"' in shown
    assert json.loads((tmp_path / "out.jsonl").read_text())["outcome"] == "corrected"
