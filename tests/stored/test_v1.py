"""Files that commit f7520bc wrote open whole, and resume where a mode makes the same calls."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from sherlock_infer import InputError, Strategy, Trace
from sherlock_infer.batch import run_batch
from sherlock_infer.evaluation import evaluate, load_run, parse_arms, read_rows, write_report
from sherlock_infer.evaluation.calibration import calibrate
from sherlock_infer.profiles import load_profile
from sherlock_infer.storage.journal import read_journal
from tests.stored.write_v1 import BATCHES, model
from training import ledger
from training.data.examples import Example
from training.optimise.job import Step
from training.presets import load_settings
from training.report.measures import Results


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1"))


def is_within(old, new):
    """Whether every stored value is still there."""
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_trace_opens_whole(stored):
    trace = Trace.model_validate_json((stored / "trace.json").read_text())
    assert is_within(*records(stored / "trace.json"), trace.model_dump(mode="json"))
    assert trace.attempts[0].passed and trace.outcome is None


@pytest.mark.parametrize("name", ["evaluation", "calibration", "training/report/iter2/own-drafts"])
def test_an_evaluation_opens_whole_and_is_reported(stored, name):
    run = load_run(stored / name)
    for record in records(stored / name / "traces.jsonl"):
        assert is_within(record, run.outcomes[record["arm"]][record["id"]].model_dump(mode="json"))
    assert list(write_report(run)["modes"]) == list(run.settings.arms)


def test_a_run_with_views_can_still_be_calibrated(stored):
    assert calibrate(load_run(stored / "calibration")).confidence.model.support > 0


@pytest.mark.parametrize("name", ["smolvlm-500m.toml", "training/iter2/sherlock_profile.toml"])
def test_a_profile_opens_whole(stored, name):
    fields = tomllib.loads((stored / name).read_text())
    for gone in ("views", "lead"):
        fields.get("auto", {}).pop(gone, None)
    assert is_within(fields, load_profile(stored / name).model_dump(mode="json"))


def test_a_policy_of_views_becomes_the_default_and_keeps_its_confidence(stored):
    policy = load_profile(stored / "calibrated.toml").auto
    assert (policy.then, policy.skip, policy.confidence.support) == ("direct", (), 1.846)


async def test_unchanged_modes_resume_and_changed_ones_are_named(stored):
    rows, folder, sherlock = read_rows(stored / "questions.csv"), stored / "evaluation", model()
    before = (folder / "traces.jsonl").read_bytes()
    unchanged = parse_arms("correct:select=last,vote:samples=3,critique:rounds=1")
    await evaluate(sherlock, rows, unchanged, folder, limit=2)
    assert not sherlock.generator.engine.calls
    with pytest.raises(InputError, match=r"`correct`.*correct:checkers=text.*`verify`.*`auto`"):
        await evaluate(sherlock, rows, parse_arms("correct,verify,auto"), folder, limit=2)
    run = await evaluate(
        sherlock, rows, unchanged | parse_arms("correct:checkers=text"), folder, limit=3
    )
    counts = {arm: len(outcomes) for arm, outcomes in run.outcomes.items()}
    assert [counts[arm] for arm in ("direct", "correct:checkers=text", "correct", "views")] == [
        3,
        3,
        2,
        2,
    ]
    assert (folder / "traces.jsonl").read_bytes().startswith(before)


@pytest.mark.parametrize("name", BATCHES)
async def test_a_batch_resumes_unless_its_mode_has_changed(stored, name):
    rows, before = read_rows(stored / "questions.csv")[:3], (stored / name).read_bytes()
    work = run_batch(model(), rows, Strategy(**BATCHES[name]), stored / name)
    if name == "auto.jsonl":
        with pytest.raises(InputError, match="before `auto` ran checkers"):
            await work
    else:
        assert ((report := await work).answered, report.resumed) == (3, 2)
    assert (stored / name).read_bytes().startswith(before)


def test_a_training_run_opens_and_goes_on(stored):
    out = stored / "training"
    ledger.reconcile(load_settings("smoke"), out, rebuild=False)
    text = (out / "report/measures.json").read_text()
    assert is_within(json.loads(text), Results.model_validate_json(text).model_dump(mode="json"))
    for file, kind in [("work/iter2-data/kept.jsonl", Example), ("work/iter2/log.jsonl", Step)]:
        opened = [each.model_dump(mode="json") for each in read_journal(out / file, kind)]
        assert opened and is_within(records(out / file), opened)
