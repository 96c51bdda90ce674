import json
import random
import re
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from sherlock_infer import Strategy
from sherlock_infer.evaluation import (
    Outcome,
    Row,
    evaluate,
    statistics,
    summarize,
    write_comparison,
    write_report,
)
from sherlock_infer.evaluation.report import tables
from sherlock_infer.profiles import load_profile
from tests.evaluation.samples import is_correction, numbered_rows, run_modes, text_of
from tests.fakes import Reply, ScriptedEngine, scripted, verdict

HOSTILE = "<script>alert(1)</script>$\\x$"


def scored(scores, **fields):
    return [
        (Outcome(id=str(n), arm="a", gold="", digest="", **fields), score)
        for n, score in enumerate(scores)
    ]


def test_intervals_agree_with_scipy():
    wilson = binomtest(30, 40).proportion_ci(method="wilson")
    assert statistics.accuracy_interval(scored([1] * 30 + [0] * 10)) == pytest.approx(wilson)
    before, after = scored([0] * 9 + [1] * 31), scored([1] * 9 + [0] * 2 + [1] * 29)
    assert statistics.paired_difference(before, after)[1] == pytest.approx(binomtest(9, 11).pvalue)


def test_no_change_on_a_few_questions_is_not_certainty():
    (low, high), p_value = statistics.paired_difference(scored([1] * 20), scored([1] * 20))
    assert (low < -0.1, high > 0.1, p_value) == (True, True, 1)


def test_the_paired_interval_covers_a_small_true_gain():
    luck, covered, template = random.Random(0), 0, [each for each, _ in scored([0] * 200)]
    for _ in range(200):
        pairs = luck.choices([(0, 1), (1, 0), (1, 1), (0, 0)], [3, 2, 55, 40], k=200)
        before, after = (
            list(zip(template, side, strict=True)) for side in zip(*pairs, strict=True)
        )
        (low, high), _ = statistics.paired_difference(before, after)
        covered += low <= 0.01 <= high
        assert high - low < 0.12  # An unpaired interval would be 0.19 wide.
    assert covered >= 186


def test_graded_scores_are_paired_too():
    grades = [n % 9 / 10 for n in range(50)]
    interval, p_value = statistics.paired_difference(
        scored(grades), scored(g + 0.1 for g in grades)
    )
    assert interval == pytest.approx((0.1, 0.1))
    assert p_value < 0.01


@pytest.fixture
async def evaluated(tmp_path):
    """Correction fixes boxes 0 and 1, breaks 2, and leaves 3 right. The verifier passes 5 and 7."""

    def answer(prompt):
        box = int(re.search(r"box (\d)", text_of(prompt))[1])
        return (["7", "7", HOSTILE, "7"] if is_correction(prompt) else ["5", "6", "7", "7"])[box]

    verifier = ScriptedEngine(lambda p: verdict("No" if "\n6\n" in text_of(p) else "Yes"))
    rows = [replace(row, category=HOSTILE if row.id < "2" else "easy") for row in numbered_rows(4)]
    sherlock = scripted(ScriptedEngine(answer), verifier, trained_to_correct=True)
    return await run_modes(sherlock, rows, "correct,verify", tmp_path), rows


def test_the_summary_counts_what_happened(evaluated):
    direct, correct, verify = summarize(evaluated[0])["modes"].values()
    assert (direct["n"], direct["accuracy"], direct["total_tokens"]) == (4, 0.5, 44)
    change = correct["against_direct"]
    assert (change["difference"], change["fixed"], change["broken"]) == (0.25, 2, 1)
    assert [each["accuracy"] for each in correct["rounds"]] == [0.5, 0.75, 0.75, 0.75]
    assert [each["accuracy"] for each in correct["categories"].values()] == [1, 0.5]
    assert verify["verifier"] == {"n": 5, "passed": 4, "unknown": 0, "precision": 0.75, "recall": 1}


def test_the_page_stands_alone_and_text_stays_text(evaluated, tmp_path):
    write_report(*evaluated)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    sources = re.findall(r'(?:src|href)="([^;"]*)', page)
    assert sources == ["data:image/svg+xml"] * 4 + ["data:image/webp"] * 4
    assert json.loads((tmp_path / "summary.json").read_text())["modes"]["direct"]["accuracy"] == 0.5


async def test_a_mean_needs_a_score_from_every_benchmark(evaluated, tmp_path):
    sherlock, rows = scripted(ScriptedEngine("7")), numbered_rows(2)
    runs = {"a": evaluated[0], "b": await run_modes(sherlock, rows, "correct", tmp_path / "b")}
    modes = write_comparison(runs, tmp_path / "both", mean=True)["modes"]
    assert {name: arm["accuracy"] for name, arm in modes.items()} == {
        "direct": 0.75,
        "correct": 0.875,
    }
    runs["c"] = await run_modes(sherlock, rows, "correct", tmp_path / "c", benchmark="mmvet")
    assert (
        write_comparison(runs, tmp_path / "all", mean=True)["modes"]["direct"]["accuracy"] is None
    )


def test_the_page_marks_the_best_mode_and_answers_that_stayed_wrong(evaluated, tmp_path):
    run, rows = evaluated
    for outcomes in run.outcomes.values():  # Box 0 went from 5 to 7, and neither is now right.
        outcomes["0"] = outcomes["0"].model_copy(update={"score": 0.0})
    write_report(run, rows)
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'class="best">(\w+)', page) == ["verify"]
    assert "verify has the best accuracy here, 75.0%." in page
    assert re.findall(r"<b>(\w+)</b> <span[^>]*>changed, still wrong: 1", page) == ["correct"]


async def test_fields_have_a_table_and_a_plot_of_what_can_be_accepted(tmp_path):
    def answer(prompt):
        """The one wrong total is also the least sure."""
        is_wrong = "bill 0" in text_of(prompt)
        return Reply(f'{{"shop":"Ada","total":{9 if is_wrong else 7}}}', logprob=-3 * is_wrong)

    rows = [Row(str(n), f"Read bill {n}.", answer='{"shop": "Ada", "total": 7}') for n in range(4)]
    sherlock = scripted(ScriptedEngine(answer), auto=load_profile("smolvlm-500m").auto)
    arms = {"direct": Strategy(mode="direct", json_schema={"type": "object"})}
    summary = write_report(await evaluate(sherlock, rows, arms, tmp_path))
    shown = {table.title: table.rows for table in tables.run_tables(summary)}
    fields = [["/shop", "4", "100.0"], ["/total", "4", "75.0"], ["all fields", "8", "87.5"]]
    assert shown["Accuracy by field"] == fields
    assert shown["Share that can be accepted"][0] == ["direct", "answers", "75.0", "75.0"]
    page = (tmp_path / "report.html").read_text()
    for unit in ["answers", "fields"]:
        assert f'alt="Errors against the share of {unit} accepted"' in page
