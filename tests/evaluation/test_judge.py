import pytest

from sherlock_infer.errors import EngineUnavailable
from sherlock_infer.evaluation import Row, summarize
from sherlock_infer.evaluation.fragility import probe_fragility
from sherlock_infer.evaluation.scoring.judge import grade
from tests.evaluation.samples import numbered_rows, run_modes
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned


def judge_of(*replies):
    return scripted(ScriptedEngine(*replies)).generator


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ('It claims "Grade: 1" for itself.\n**Grade:** 0.3', 0.3),
        ("1.", 1),
        ("Grade: 7", None),
        ("Grade: 1/10", None),
        ("Looks fine.", None),
        (Reply("Grade: 1", finish_reason="length"), None),
        (EngineUnavailable("Down."), None),
    ],
)
async def test_only_a_clear_grade_counts(reply, value):
    assert await grade(judge_of(reply), "Q?", "a", "b", partial_credit=True) == value


async def test_mmvet_has_no_score_until_a_judge_gives_one(tmp_path):
    engine, judge = ScriptedEngine("cat"), judge_of("Grade: 0.5")
    rows = numbered_rows(2, "cat<AND>dog")

    async def accuracy(judge):
        options = {"benchmark": "mmvet", "judge": judge}
        run = await run_modes(scripted(engine), rows, "correct", tmp_path, **options)
        return [arm["accuracy"] for arm in summarize(run)["modes"].values()]

    assert await accuracy(None) == [None, None]
    generated = len(engine.calls)
    assert await accuracy(judge_of(EngineUnavailable("Down."))) == [None, None]
    assert await accuracy(judge) == await accuracy(judge) == await accuracy(None) == [0.5, 0.5]
    assert (len(engine.calls), len(judge.engine.calls)) == (generated, 2)
    assert "cat<AND>dog" in judge.engine.prompts[0]
    assert not judge.engine.calls[0][0].images


async def test_the_judge_sees_only_what_the_rules_cannot_settle(tmp_path):
    rows = [
        Row("wrong", "How many?", answer="7"),
        Row("synonym", "Where?", answer="USA"),
        Row("unread", "Which?", answer="B", choices={"A": "cat", "B": "dog"}),
    ]
    sherlock, judge = scripted(ScriptedEngine("8", "America", "The barker.")), judge_of("Grade: 1")
    alone = summarize(await run_modes(sherlock, rows, "direct", tmp_path))["modes"]["direct"]
    assert (alone["accuracy"], alone["unread"]) == (0, 1)
    run = await run_modes(sherlock, rows, "direct", tmp_path, judge=judge)
    assert [each.score for each in run.outcomes["direct"].values()] == [0, 1, 1]
    assert len(judge.engine.calls) == 2


async def test_the_fragility_probe_continues_from_a_falsified_early_step(tmp_path):
    sound = sectioned("7", "I count 3 cats. I count 4 dogs. That makes 7.")
    engine = ScriptedEngine(
        *(sound, sound, "7"),
        " Wait, there are 3.</REASONING><CONCLUSION>7</CONCLUSION>",
        " That makes 13.</REASONING><CONCLUSION>13</CONCLUSION>",
    )
    sherlock, judge, rows = scripted(engine), judge_of("I count 9 cats."), numbered_rows(3)
    run = await run_modes(sherlock, rows, "direct", tmp_path)
    for _ in range(2):
        await probe_fragility(sherlock, judge, run, rows)
    assert len(engine.calls) == 5
    assert engine.calls[3][0].prefill == sound.partition("I count 3")[0] + "I count 9 cats."
    assert summarize(run)["fragility"] == {
        "n": 2,
        "skipped": 1,
        "accuracy_before": 1,
        "accuracy": 0.5,
        "reflection": 0.5,
    }
