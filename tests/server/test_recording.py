"""`serve --record`, and what reads a recording."""

import json
import threading

import pytest

from sherlock_infer import InputError, SetupError, Strategy, Trace
from sherlock_infer.app.server import recording
from sherlock_infer.app.server.recording import Recorder
from sherlock_infer.batch import run_batch
from sherlock_infer.datasets.reading import read_rows
from sherlock_infer.evaluation import evaluate
from sherlock_infer.media import fetching
from sherlock_infer.storage.journal import read_journal
from tests.fakes import ScriptedEngine, scripted
from tests.media.pictures import as_url, quadrants, saved
from tests.server.harness import IMAGE
from training import ledger
from training.data.records import read_examples
from training.presets import load_settings

DIRECT = "/v1/sherlock/direct"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recording"


@pytest.fixture
def record(serve, folder):
    """Sends each body to a server that records, and waits for the recording."""

    async def send(*bodies, reply="42", megabytes=10):
        api = await serve(reply, recorder=(recorder := Recorder(folder, megabytes)))
        replies = [await api.post(DIRECT, **body) for body in bodies]
        await api.http.get("/health")  # The last request has ended by then.
        recorder.close()
        return [each.status_code for each in replies]

    return send


async def test_batch_asks_what_was_recorded_as_it_was_asked(record, folder, monkeypatch):
    async def download(*_):
        return saved(quadrants(), "JPEG")

    monkeypatch.setattr(fetching, "fetch", download)
    pdf = saved(quadrants(), "PDF", save_all=True, append_images=[quadrants().rotate(90)] * 2)
    system = {"role": "system", "content": "Be brief."}
    statuses = await record(
        {"question": "=How many?", "image": IMAGE, "json_schema": SCHEMA, "stream": True},
        {"question": "Which page?", "image": as_url(pdf), "pages": [2]},
        {"question": "From afar?", "images": ["https://example.com/a?key=secret", IMAGE]},
        {"messages": [system, {"role": "user", "content": "Well?"}]},
        {"question": "Refused?", "image": "not an image"},
        reply='{"n": 42}',
    )
    assert statuses == [200, 200, 200, 200, 400]
    rows, engine = read_rows(folder), ScriptedEngine('{"n": 7}')
    assert rows == read_rows(folder / "questions.jsonl") and rows[1].images[0].read_bytes() == pdf
    report = await run_batch(scripted(engine), rows, Strategy(mode="direct"), folder.parent / "out")
    assert report.answered == 4 and engine.prompts[3] == "Be brief.\n\nWell?"
    assert [len(prompt.images) for prompt, _, _ in engine.calls] == [1, 1, 2, 0]
    assert [sampling.json_schema for _, sampling, _ in engine.calls] == [SCHEMA, None, None, None]
    assert [x.id for x in read_journal(folder / "traces.jsonl", Trace)] == [x.id for x in rows]
    assert len(list((folder / "files").iterdir())) == 3
    assert ",'=How many?," in (folder / "labels.csv").read_text()
    assert "secret" not in (folder / "questions.jsonl").read_text()
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*")))


async def test_labels_from_the_sheet_reach_eval_and_training(record, folder, tmp_path):
    async def scores(name):
        run = await evaluate(scripted(ScriptedEngine("42")), read_rows(folder), {}, tmp_path / name)
        return [each.score for each in run.outcomes["direct"].values()]

    await record(*({"question": f"Q{n}?", "image": IMAGE} for n in range(3)))
    with pytest.raises(InputError, match=r"None of the 3 recorded.*labels\.csv"):
        await scores("none")
    header, first, second, _ = (folder / "labels.csv").read_text().splitlines()
    sheet = "\n".join([header, f"{first}42", f"{second}7"]).replace(",", ";")
    (folder / "labels-mine.csv").write_text(sheet)
    assert await scores("some") == [1, 0]
    assert [found.example.answer for found in read_examples(folder)] == ["42", "7", ""]

    settings, out = load_settings("smoke", [f"data.source={folder}"]), tmp_path / "run"
    (out / "work").mkdir(parents=True)
    ledger.reconcile(settings, out, rebuild=False)
    (out / "r0").mkdir()
    with (folder / "questions.jsonl").open("a") as file:
        file.write('{"id": "torn by a kill')
    await record({"question": "Later?", "image": IMAGE})
    assert read_rows(folder)[3].question == "Later?"
    ledger.reconcile(settings, out, rebuild=False)
    (folder / "labels-mine.csv").write_text(sheet + "0")
    with pytest.raises(InputError, match=r"data\.source was"):
        ledger.reconcile(settings, out, rebuild=False)


async def test_recording_stops_at_its_size_and_across_restarts(record, folder):
    for _ in range(2):
        assert await record(*[{"question": "Q?" * 500}] * 6, megabytes=0.012) == [200] * 6
        assert 8_000 < sum(x.stat().st_size for x in folder.rglob("*") if x.is_file()) <= 12_000
    assert 0 < len(read_rows(folder)) < 6


async def test_a_stuck_or_failing_disk_holds_up_no_request(serve, folder, monkeypatch):
    def stuck(*_):
        tried.append(released.wait())
        raise OSError(28, "No space left on device")

    tried, released = [], threading.Event()
    api = await serve(recorder=(recorder := Recorder(folder, 10)))
    monkeypatch.setattr(recording, "_append", stuck)
    monkeypatch.setattr(recording, "_BACKLOG_BYTES", 150_000)
    try:
        statuses = [(await api.post(DIRECT, question="Q?")).status_code for _ in range(5)]
    finally:
        released.set()
    assert statuses == [200] * 5 and (await api.post(DIRECT, question="Q?")).is_success
    recorder.close()
    assert 2 <= len(tried) <= 4


def test_a_folder_that_is_not_free_is_refused(folder, tmp_path):
    recorder = Recorder(folder, 1)
    with pytest.raises(SetupError, match="Another server"):
        Recorder(folder, 1)
    recorder.close()
    with pytest.raises(SetupError, match="holds other files"):
        Recorder(tmp_path, 1)
    (folder / "recording.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="this version"):
        read_rows(folder)
