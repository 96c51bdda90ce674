"""From labelled fields, through `calibrate --max-error`, to results that are marked for review."""

import json
import math
import random
import re

import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from sherlock_infer import InputError, Strategy
from sherlock_infer.app.cli import cli
from sherlock_infer.evaluation import Row, evaluate, read_rows
from sherlock_infer.evaluation.acceptance import Cut, safest_cut
from sherlock_infer.evaluation.calibration import calibrate
from sherlock_infer.evaluation.scoring.fields import field_scores, with_labels
from sherlock_infer.evaluation.summary import summarize
from sherlock_infer.profiles import load_profile
from tests.fakes import Reply, ScriptedEngine, scripted

SCHEMA = {"properties": {"total": {"type": "number"}}, "required": ["total"]}


def honest(prompt):
    """As often right as its probability says, which is high for two questions in three."""
    n = int(re.search(r"bill (\d+)", prompt.turns[-1].text)[1])
    luck = random.Random(n)
    chance = luck.uniform(0.98, 1) if n % 3 else luck.uniform(0.1, 0.6)
    total = str(n if luck.random() < chance else n + 1)
    if "JSON" not in prompt.turns[-1].text:
        return Reply(total, logprob=math.log(chance))
    return Reply(f'{{"total":{total}}}', logprob=math.log(chance))


async def evaluated(folder, count, schema):
    gold = '{{"total": {}}}' if schema else "{}"
    rows = [Row(str(n), f"Total of bill {n}?", answer=gold.format(n)) for n in range(count)]
    arms = {"auto": Strategy(json_schema=schema)}
    return await evaluate(scripted(ScriptedEngine(honest)), rows, arms, folder)


@pytest.mark.parametrize("schema", [None, SCHEMA])
async def test_the_threshold_holds_on_new_questions(tmp_path, schema):
    result = calibrate(await evaluated(tmp_path, 400, schema), max_error=0.05)
    sherlock = scripted(ScriptedEngine(honest), **dict(result.profile))
    new = range(1000, 1400)
    traces = {n: await sherlock.ask(None, f"Total of bill {n}?", json_schema=schema) for n in new}
    accepted = [str(n) in trace.answer for n, trace in traces.items() if not trace.needs_review]
    assert len(accepted) > 200
    assert accepted.count(False) <= 0.05 * len(accepted)


async def test_too_little_data_is_said_and_accepts_nothing(tmp_path):
    run = await evaluated(tmp_path, 60, SCHEMA)
    said = CliRunner().invoke(cli, ["calibrate", str(tmp_path), "--max-error", "0.05"]).output
    assert "too little data" in said
    assert "104 accepted" in said
    assert load_profile(tmp_path / "calibrated.toml").needs_review(0.999, "supported")
    with pytest.raises(InputError, match=r"such as 0\.05"):
        calibrate(run, max_error=5)
    fields = summarize(run)["modes"]["auto"]["fields"]
    assert fields["by_field"]["/total"]["accuracy"] == summarize(run)["modes"]["auto"]["accuracy"]


def test_the_bound_is_clopper_and_pearsons():
    exact = binomtest(7, 300, alternative="less").proportion_ci(0.995)
    assert Cut(0.5, 300, 7).most_errors == pytest.approx(exact.high)


def test_a_confidence_that_means_nothing_gives_no_threshold():
    luck = random.Random(0)
    runs = [[(luck.random(), luck.random() > 0.06) for _ in range(1000)] for _ in range(20)]
    assert not any(safest_cut(cases, 0.05) for cases in runs)


@pytest.mark.parametrize(
    ("given", "wanted", "is_right"),
    [
        (9.5, "RM9.50", True),
        ("9.50", 9.5, True),
        (95, "9.5", False),
        ("Acme Sdn. Bhd.", "ACME SDN BHD", True),
        ("Acme", "ACME SDN BHD", False),
        ("1/11/2018", "11/1/2018", False),
        ("19/05/16 14:07", "19/05/16", True),
        (None, "", True),
        (0, None, False),
        (True, "true", True),
    ],
)
def test_a_field_is_scored_on_its_own(given, wanted, is_right):
    scores = field_scores(json.dumps({"a": given, "unlabelled": 1}), json.dumps({"a": wanted}))
    assert scores == {"/a": is_right}


def test_an_item_too_many_is_wrong():
    assert field_scores('{"a": [1, 2]}', '{"a": [1]}') == {"/a/0": True, "/a/1": False}


def test_labels_may_be_columns():
    row = Row("1", "?", extra={"grandtotal": "9.50", "vendor/name": "Acme", "note": "x"})
    vendor = {"anyOf": [{"properties": {"name": {}}}, {"type": "null"}]}
    labelled = with_labels(row, {"properties": {"grandTotal": {}, "vendor": vendor}})
    assert json.loads(labelled.answer) == {"grandTotal": "9.50", "vendor": {"name": "Acme"}}


def test_a_field_named_id_is_never_left_unscored_in_silence(tmp_path):
    def labels(table):
        (file := tmp_path / "labels.csv").write_text(table)
        (row,) = read_rows(file)
        return json.loads(with_labels(row, {"properties": {"id": {}, "total": {}}}).answer)

    assert labels("id,question,/id,total\nfirst,?,A-7,9\n") == {"id": "A-7", "total": "9"}
    assert labels("index,question,total\nfirst,?,9\n") == {"total": "9"}
    with pytest.raises(InputError, match="Call it `/id`"):
        labels("ID,question,total\nA-7,?,9\n")
