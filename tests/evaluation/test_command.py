import json

import pytest
from typer.testing import CliRunner

from sherlock_infer import InputError
from sherlock_infer.app.cli import cli
from sherlock_infer.evaluation.scoring.benchmarks import PAPER
from tests.evaluation.samples import encoded, write_jsonl, write_tsv
from tests.servers import backend_in_thread


def run(*arguments):
    return CliRunner().invoke(cli, ["eval", *map(str, arguments)], catch_exceptions=False)


def test_a_file_gives_a_report_in_three_forms(tmp_path):
    records = [
        {"question": "How many?", "image": encoded(), "answer": 7, "category": "[red]\x1b[2J"},
        {"question": "How many?", "image": "missing.png", "answer": 7},
    ]
    data = write_jsonl(tmp_path / "a.jsonl", records)
    with backend_in_thread("7") as backend:
        result = run(
            data, "--modes", "correct", "--out", tmp_path / "out", "--backend", backend.url
        )
    assert result.exit_code == 0
    assert "correct cannot be told apart from direct" in result.stdout
    assert "[red]\\x1b[2J" in result.stdout
    assert "missing.png" in result.stdout
    modes = json.loads((tmp_path / "out/summary.json").read_text())["modes"]
    assert [(arm["n"], arm["accuracy"], arm["failed"]) for arm in modes.values()] == [
        (2, 0.5, 1)
    ] * 2
    assert (tmp_path / "out/report.html").is_file()


def test_paper_gives_the_mean_of_eight_benchmarks(tmp_path, monkeypatch):
    monkeypatch.setenv("LMUData", str(tmp_path))
    for benchmark in PAPER:
        index = "0_VD_a_1_0_0" if benchmark.name == "HallusionBench" else 0
        record = {"index": index, "question": "Is it red?", "image": encoded(), "answer": "Yes"}
        extra = {"image_path": "a.jpg", "l2-category": "a"}
        write_tsv(tmp_path / f"{benchmark.file}.tsv", [record | extra])
    # The report of each benchmark is tested elsewhere, and its plots are slow.
    monkeypatch.setattr("sherlock_infer.evaluation.report.plots.run_plots", lambda modes: {})
    with backend_in_thread("Yes") as backend, backend_in_thread("Grade: 0.2") as judge:
        flags = ["--backend", backend.url, "--benchmark-mirror", backend.url]
        result = run("paper", "--out", tmp_path / "out", "--judge-backend", judge.url, *flags)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert list(summary["runs"]) == [benchmark.name for benchmark in PAPER]
    assert summary["modes"]["correct"]["accuracy"] == pytest.approx(7.2 / 8)
    assert "90.0" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing.csv"], "not a file"),
        (["a.jsonl"], "no `answer`"),
        (["a.jsonl", "--benchmark", "imagenet"], "not one of"),
        (["a.jsonl", "--fragility"], "judge"),
        (["a.jsonl", "--limit", "0"], "--limit"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "a.jsonl", [{"question": "Q?"}])
    with pytest.raises(InputError, match=cause):
        run(*arguments, "--out", "out", "--model", tmp_path)


def test_fields_are_scored_from_a_table_with_a_column_for_each(tmp_path):
    (tmp_path / "labels.csv").write_text(
        f"Image;Company;Total\n{encoded()};ACME LTD.;9,50\n{encoded()};;12\n", encoding="utf-8-sig"
    )
    fields = {"company": {"type": "string"}, "total": {"type": "number"}}
    schema = {"name": "bill", "schema": {"properties": fields, "required": list(fields)}}
    (tmp_path / "bill.json").write_text(json.dumps(schema), encoding="utf-16")
    with backend_in_thread('{"company": "Acme Ltd", "total": 9.5}') as backend:
        result = run(
            *(tmp_path / "labels.csv", "--question", "Read it.", "--out", tmp_path / "out"),
            *("--json-schema", tmp_path / "bill.json", "--backend", backend.url),
        )
    assert "/total" in result.stdout
    auto = json.loads((tmp_path / "out/summary.json").read_text())["modes"]["auto"]
    assert auto["fields"]["by_field"] == {
        "/company": {"n": 1, "accuracy": 1},
        "/total": {"n": 2, "accuracy": 0.5},
    }
