"""The smoke preset through the real entry point, on an empty hub cache, and killed once."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from safetensors.torch import load_file

from sherlock_infer import connect
from sherlock_infer.answers.sections import read_answer
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import PROFILE_FILE, load_profile
from sherlock_infer.storage.journal import read_journal
from tests.fakes import sectioned
from tests.servers import backend_in_thread
from tests.training.builders import example
from training.data.examples import Dropped, Example, Unusable
from training.data.generation import Generator
from training.data.perturbation import is_well_formed
from training.data.splits import Splits
from training.presets import load_settings
from training.recipe import Recipe
from training.settings import STAGES

pytestmark = pytest.mark.model
_CACHES = ("HF_HUB_CACHE", "XDG_CACHE_HOME")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke")
    command = ["training/run_all.sh", "smoke", str(out), "--set", "machine.save_minutes=0.03"]
    caches = {name: str(tmp_path_factory.mktemp("cache")) for name in _CACHES}
    environment = os.environ | caches | {"SHERLOCK_PYTHON": sys.executable}
    with subprocess.Popen(command, env=environment) as first:
        while first.poll() is None and not any(out.glob("work/sft/snapshots/[0-9]*")):
            time.sleep(0.05)
        first.kill()
    assert (out / "r0").exists() and not (out / "sft").exists()
    subprocess.run(command, env=environment, check=True)
    return out


def steps(out, stage):
    return [
        json.loads(line) for line in (out / "work" / stage / "log.jsonl").read_text().splitlines()
    ]


def test_every_stage_changes_the_weights_and_is_published_with_its_card(out):
    heads = [load_file(out / stage / "model.safetensors")["lm_head.weight"] for stage in STAGES]
    assert len({head.numpy().tobytes() for head in heads}) == len(STAGES)
    for stage in STAGES:
        card = (out / stage / "README.md").read_text()
        assert "Apache-2.0" in card and f"| {stage} | " in card and "[offline]" in card
        assert (out / stage / "training.png").exists()
    for stage in STAGES[2:]:
        assert steps(out, stage)[0]["means"]["loss"] == pytest.approx(1.738629, abs=1e-5)


def test_the_killed_stage_went_on_from_where_it_was(out):
    for stage in ("r0", "sft"):
        assert [step["step"] for step in steps(out, stage)].count(1) == 1


def test_the_report_covers_every_stage(out):
    results = json.loads((out / "report/measures.json").read_text())
    summary = results["stages"]
    assert results["rivals"]["base"]["direct"]["of"] == 6 and "(iter2)" in results["verdict"]
    assert list(summary) == list(STAGES) and "iter2" in (out / "report/report.html").read_text()
    for measures in summary.values():
        assert measures["direct"]["of"] == measures["repaired"]["of"] + measures["kept"]["of"] == 6
        assert (
            measures["corrected"]["count"]
            == measures["repaired"]["count"] + measures["kept"]["count"]
        )
        assert measures["shared_kept"]["of"] == summary["r0"]["direct"]["count"]


async def test_the_last_checkpoint_is_served_as_it_is(out):
    splits = Splits(out / "work/data")
    example = splits["held_out"][0]
    async with connect(model=str(out / "iter2")) as sherlock:
        trace = await sherlock.ask(
            splits.images / example.images[0], example.question, mode="correct"
        )
        assert sherlock.generator.profile.trained_to_correct
    assert is_well_formed(trace.text) and trace.attempts[trace.chosen].kind == "correction"


def test_no_accepted_pairs_is_an_error_and_leaves_no_checkpoint(out, tmp_path, monkeypatch):
    async def disagree(*_):
        raise Unusable("the corrections disagree")

    shutil.copytree(out / "iter1", tmp_path / "iter1")
    monkeypatch.setattr(Generator, "online_pair", disagree)
    with pytest.raises(InputError, match=r"nothing to train on.*x the corrections disagree"):
        Recipe(load_settings("smoke"), tmp_path).build("iter2")
    assert not (tmp_path / "iter2").exists()


@pytest.mark.parametrize(("control", "stages"), [("sft", ("sft",)), ("two_row_sft", ("r0", "sft"))])
def test_the_controls_train_on_both_labelled_sets(out, tmp_path, control, stages):
    shutil.copytree(out / "r0", tmp_path / "r0")
    changes = [f"control={control}", "data.set_a=3", "data.set_b=2", "sft.epochs=1"]
    recipe = Recipe(load_settings("smoke", changes), tmp_path)
    recipe.build("sft")
    examples = [json.loads(line) for line in recipe.job("sft").examples.read_text().splitlines()]
    assert recipe.settings.stages == stages
    assert [each["draft"] is not None for each in examples] == [control == "two_row_sft"] * 5


def test_short_answers_get_a_teacher_and_a_plain_rival(tmp_path):
    rows = [
        {"question": "How many?", "image": example(tmp_path, n).images[0], "answer": str(n)}
        for n in range(7)
    ]
    (file := tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = f"data={{source='{file}', held_out=1, set_a=2, set_b=2}}"
    settings = load_settings("smoke", [data, "r0.epochs=1", "sft.epochs=1"])
    recipe = Recipe(settings, tmp_path / "out")
    assert recipe.has_plain_rival
    for stage, has_sections in (("plain", False), ("r0", True)):
        recipe.build(stage)
        examples = list(read_journal(recipe.job(stage).examples, Example))
        assert [read_answer(x.response) for x in examples] == [x.answer for x in examples]
        assert [is_well_formed(x.response) for x in examples] == [has_sections] * len(examples)
        assert len(examples) == (2 if has_sections else 4)
        assert load_profile(recipe.out / stage / PROFILE_FILE).sections == has_sections

    right, wrong = recipe.splits["a"]
    with backend_in_thread(sectioned(right.answer)) as backend:
        settings = load_settings("smoke", [data, "r0.epochs=1", f"teacher.backend={backend.url}"])
        (recipe := Recipe(settings, tmp_path / "taught")).build("r0")
    assert [x.id for x in read_journal(recipe.job("r0").examples, Example)] == [right.id]
    dropped = read_journal(recipe.work / "teacher-data/a/dropped.jsonl", Dropped)
    assert [x.id for x in dropped] == [wrong.id]
