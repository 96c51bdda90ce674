import subprocess
import sys

import pytest

from sherlock_infer import EngineError, InputError, Strategy, Trace
from sherlock_infer.batch import run_batch
from sherlock_infer.evaluation import read_rows
from tests.evaluation.samples import numbered_rows, png, read_jsonl, text_of, write_jsonl
from tests.fake_backend import Answer, last_text
from tests.fakes import Reply, ScriptedEngine, scripted
from tests.servers import backend_in_thread, environment, wait_until

DIRECT = Strategy(mode="direct")
AS_IN_THE_GATEWAY = """
import sys
absent = "torch transformers matplotlib numpy pyarrow scipy jinja2"
sys.modules.update(dict.fromkeys(absent.split()))
from sherlock_infer.app.cli import main
main()
"""


async def test_bad_rows_are_recorded_and_retried_and_never_doubled(tmp_path):
    records = [{"question": "A?", "image": "late.png"}, {"question": "B?"}, {}, {"question": "D?"}]
    source, output = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
    engine = ScriptedEngine(EngineError("Out of memory."), "Fine.")
    await run_batch(scripted(engine), read_rows(source), DIRECT, output)
    errors = [row.get("error") for row in read_jsonl(output)]
    assert "late.png" in errors[0]
    assert errors[1:] == ["Out of memory.", "in.jsonl, line 3: it has no `question`.", None]
    (tmp_path / "late.png").write_bytes(png())
    report = await run_batch(scripted(engine), read_rows(source), DIRECT, output)
    answers = [(row["id"], row.get("answer")) for row in read_jsonl(output)]
    assert answers == [("1", "Fine."), ("2", "Fine."), ("3", None), ("4", "Fine.")]
    assert (report.answered, report.resumed, len(engine.calls)) == (3, 1, 4)


async def test_rows_run_side_by_side_and_end_in_order(tmp_path):
    peaks = []

    def reply(prompt):
        peaks.append(engine.active)
        return Reply(text_of(prompt), delay=0.1 if "box 0" in text_of(prompt) else 0.02)

    engine, rows, output = ScriptedEngine(reply), numbered_rows(9), tmp_path / "out.jsonl"
    await run_batch(scripted(engine), rows, DIRECT, output, concurrency=3)
    assert [Trace(**row).answer for row in read_jsonl(output)] == [row.question for row in rows]
    assert 1 <= max(peaks) <= 2


@pytest.mark.parametrize("cut", [1, 2, 200])
async def test_a_torn_last_line_is_mended(tmp_path, cut):
    rows, output, engine = numbered_rows(3), tmp_path / "out.jsonl", ScriptedEngine("7")
    await run_batch(scripted(engine), rows[:2], DIRECT, output)
    output.write_bytes(output.read_bytes()[:-cut])
    await run_batch(scripted(engine), rows, DIRECT, output)
    assert [row["id"] for row in read_jsonl(output)] == ["0", "1", "2"]
    assert len(engine.calls) == (3 if cut == 1 else 4)


@pytest.mark.parametrize(
    "text", ['{"id":"0","question":"Mine?"}', '{"id":"0","error":"x"}\n', "Notes"]
)
async def test_somebody_elses_file_is_left_alone(tmp_path, text):
    (output := tmp_path / "out.jsonl").write_text(text)
    with pytest.raises(InputError, match="Name another output"):
        await run_batch(scripted(ScriptedEngine("7")), numbered_rows(1), DIRECT, output)
    assert output.read_text() == text


async def test_another_mode_or_input_is_refused(tmp_path):
    sherlock, output = scripted(ScriptedEngine("7")), tmp_path / "out.jsonl"
    await run_batch(sherlock, numbered_rows(2), DIRECT, output)
    with pytest.raises(InputError, match="another model, mode or options"):
        await run_batch(sherlock, numbered_rows(2), Strategy(mode="correct"), output)
    with pytest.raises(InputError, match="'1' has gone"):
        await run_batch(sherlock, numbered_rows(1), DIRECT, output)
    assert len(read_jsonl(output)) == 2


def test_it_resumes_after_kill_9_without_the_heavy_libraries(tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    questions = [f"Question {n}?" for n in range(60)]
    write_jsonl(tmp_path / "in.jsonl", [{"question": each, "image": "a.png"} for each in questions])
    output, stall_from = tmp_path / "out.jsonl", 0

    def echo(body):
        return Answer(last_text(body), delay=600 * (questions.index(last_text(body)) >= stall_from))

    with backend_in_thread(echo) as backend:
        command = [sys.executable, "-c", AS_IN_THE_GATEWAY, "batch", "in.jsonl", "out.jsonl"]
        command += ["--mode", "direct", "--backend", backend.url, "--concurrency", "4"]
        for stall_from in (20, 40):
            with subprocess.Popen(command, cwd=tmp_path, env=environment()) as process:
                try:
                    wait_until(
                        lambda n=stall_from: output.exists() and output.read_text().count("\n") >= n
                    )
                finally:
                    process.kill()
        stall_from = len(questions)
        backend.requests.clear()
        subprocess.run(command, cwd=tmp_path, env=environment(), check=True, timeout=120)
        asked = {last_text(body) for body in backend.requests}
    assert [row["answer"] for row in read_jsonl(output)] == questions
    assert asked == set(questions[40:])
