import csv
import subprocess

import pytest

from sherlock_infer import EngineError, FieldResult, InputError, Strategy
from sherlock_infer.batch import run_batch
from sherlock_infer.datasets.folders import read_folder
from sherlock_infer.errors import EngineUnavailable
from sherlock_infer.evaluation import evaluate
from sherlock_infer.storage import sheet
from tests.evaluation.samples import numbered_rows, png, read_jsonl
from tests.fake_backend import Answer
from tests.fakes import ScriptedEngine, scripted
from tests.media.documents import pdf
from tests.servers import COMMAND, backend_in_thread, environment

DIRECT = Strategy(mode="direct")


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def batch(output, *replies, rows=3):
    engine = ScriptedEngine(*replies)
    await run_batch(scripted(engine), numbered_rows(rows), DIRECT, output)
    return len(engine.calls)


def test_a_folder_is_read_as_a_file_manager_shows_it(tmp_path):
    names = ["b10.JPG", "b2.png", "May/a.pdf", "notes.txt", "._b2.png", ".git/c.png", "Thumbs.db"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    rows, skipped = read_folder(tmp_path, "Total?")
    assert [row.id for row in rows] == ["b2.png", "b10.JPG", "May/a.pdf"]
    assert skipped == [tmp_path / "notes.txt"]


def test_the_command_turns_a_folder_into_a_table(tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    (tmp_path / "b.pdf").write_bytes(pdf("Cover", "Total 42", "Terms"))
    (tmp_path / "c.pdf").write_bytes(pdf("Cover")[:200])
    (tmp_path / "notes.txt").touch()
    with backend_in_thread(lambda _: Answer("42")) as backend:
        command = [COMMAND, "batch", ".", "out.csv", "--mode", "direct", "--backend", backend.url]
        options = {"cwd": tmp_path, "env": environment(), "capture_output": True, "text": True}
        assert "needs --question" in subprocess.run(command, **options).stderr
        done = subprocess.run([*command, "--question", "Total?", "--pages", "2-"], **options)
    assert "Skipped 1, not images or PDFs: notes.txt" in done.stderr
    rows = table(tmp_path / "out.csv")
    assert [(row["id"], row["answer"], row["needs_review"]) for row in rows] == [
        ("a.png", "42", ""),
        ("b.pdf", "42", ""),
        ("c.pdf", "", "true"),
    ]
    assert "cut short" in rows[2]["error"]
    assert [each["page"] for each in read_jsonl(tmp_path / "out.csv.jsonl")[1]["images"]] == [2, 3]


async def test_no_cell_becomes_a_formula_and_text_survives(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\uff1d1"]
    plain = ["-5.20", 'Caf\u00e9 "\u6771\u4eac",\nnext', "a=b"]
    await batch(output := tmp_path / "out.csv", *formulas, *plain, rows=8)
    assert [row["answer"] for row in table(output)] == [f"'{each}" for each in formulas] + plain
    assert output.read_bytes().startswith(b"\xef\xbb\xbfid,")
    assert await batch(output, "7", rows=8) == 0


async def test_each_field_has_a_column_and_its_confidence(tmp_path):
    trace = await scripted(ScriptedEngine("{}")).ask(None, "Read it.")

    def cells(needs_review, values):
        fields = {k: FieldResult(value=v, outcome="supported", confidence=0.5) for k, v in values}
        changes = {"fields": fields, "needs_review": needs_review}
        return sheet.answer_cells(trace.model_copy(update=changes))

    first = cells(False, [("/id", 7), ("/items/0", "=x"), ("/=total", -1.5)])
    second = cells(True, [("/id", None), ("/items/0", True), ("/items/1", "b")])
    sheet.write_sheet(tmp_path / "a.csv", [first, second])
    rows = table(tmp_path / "a.csv")
    names = ["/id", "items/0", "items/1", "'=total"]
    assert list(rows[0])[2:10] == [name + end for name in names for end in ("", "_confidence")]
    assert [[row[name] for name in ("needs_review", *names)] for row in rows] == [
        ["false", "7", "'=x", "", "-1.5"],
        ["true", "", "true", "b", ""],
    ]
    assert rows[1]["items/1_confidence"] == "0.5"


async def test_a_table_shows_what_is_done_and_resumes(tmp_path):
    output = tmp_path / "out.csv"
    with pytest.raises(EngineUnavailable):
        await batch(output, "1", EngineError("Broke."), " ", EngineUnavailable("Gone."), rows=4)
    assert [row["error"] for row in table(output)] == ["", "Broke.", "The model gave no answer."]
    assert await batch(output, "2", rows=4) == 3
    output.unlink()
    assert await batch(output, "3", rows=4) == 0
    assert [row["answer"] for row in table(output)] == ["1", "2", "2", "2"]


async def test_json_lines_under_a_tables_name_are_resumed(tmp_path):
    await batch(tmp_path / "a.jsonl", "1", rows=2)
    output = (tmp_path / "a.jsonl").rename(tmp_path / "out.csv")
    assert await batch(output, "2") == 1
    assert [row["answer"] for row in table(output)] == ["1", "1", "2"]


async def test_a_reviewers_edits_are_never_overwritten(tmp_path):
    await batch(output := tmp_path / "out.csv", "eleven")
    output.write_bytes(edited := output.read_bytes().replace(b"eleven", b"twelve", 1))
    with pytest.raises(InputError, match="has been edited"):
        await batch(output, "7")
    assert output.read_bytes() == edited


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.csv", b"id,answer\n"), ("a.csv", png()), ("a.jsonl", b"{my notes"), ("a.xlsx", b"PK")],
    ids=["table", "image", "notes", "workbook"],
)
async def test_an_unrelated_output_is_left_alone(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=name):
        await batch(tmp_path / name, "7")
    assert (tmp_path / name).read_bytes() == data


@pytest.mark.parametrize("name", ["report.html", "summary.json", "sherlock_profile.toml"])
async def test_an_evaluation_leaves_the_users_own_files_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"holds a {name} of something else"):
        await evaluate(scripted(ScriptedEngine("7")), numbered_rows(1), {}, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


async def test_an_evaluation_retries_an_empty_reply(tmp_path):
    sherlock = scripted(ScriptedEngine("", "7"))
    for error in ("The model gave no answer.", None):
        run = await evaluate(sherlock, numbered_rows(1), {}, tmp_path)
        assert run.outcomes["direct"]["0"].error == error
