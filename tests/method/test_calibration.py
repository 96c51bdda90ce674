"""From an evaluation to a policy, and back into a live run, on simulated models."""

import random
import re
from dataclasses import replace
from math import log
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from sherlock_infer import InputError, Strategy
from sherlock_infer.app.cli import cli
from sherlock_infer.evaluation import Row, evaluate, parse_arms
from sherlock_infer.evaluation.calibration import calibrate
from sherlock_infer.evaluation.calibration.search import choose_policy
from sherlock_infer.profiles import load_profile
from tests.fakes import Reply, ScriptedEngine, plain_picture, reading, scripted

ROWS = [Row(str(n), f"What is item {n}?", answer=str(1000 + n)) for n in range(60)]


def model(rescued_by):
    """Sure and right on two questions in three; on the rest, right only if `rescued_by` matches."""

    def reply(prompt):
        text = prompt.turns[-1].text
        n = int(re.search(r"item (\d+)", text)[1])
        if n % 3 or re.search(rescued_by, text, re.DOTALL):
            return Reply(str(1000 + n), logprob=log(0.95))
        return Reply(str(random.Random(text).randrange(900)), logprob=log(0.1))

    return ScriptedEngine(reply)


async def evaluated(engine, folder, rows=ROWS):
    sherlock = scripted(engine)
    arms = {
        "correct": Strategy(mode="correct"),
        "vote": Strategy(mode="vote", samples=3),
    }
    run = await evaluate(sherlock, rows, arms, folder)
    for outcomes in run.outcomes.values():
        for attempt in (each for outcome in outcomes.values() for each in outcome.trace.attempts):
            attempt.seconds = 1.0
    return run


async def test_it_finds_what_helps_and_the_live_run_agrees(tmp_path):
    result = calibrate(await evaluated(model("EXAMPLE"), tmp_path))
    assert result.policy.then == "correct"
    assert result.direct_accuracy == pytest.approx(2 / 3)
    assert result.cross_validated.accuracy == 1
    assert result.fitted.cost == pytest.approx(4 / 3)
    assert result.confidence.brier < result.confidence.constant_brier / 2

    engine = model("EXAMPLE")
    sherlock = scripted(engine, auto=result.policy)
    assert [(await sherlock.ask(None, row.question)).answer for row in ROWS] == [
        row.answer for row in ROWS
    ]
    assert len(engine.calls) == 80
    hard, easy = [await sherlock.ask(None, row.question, mode="direct") for row in ROWS[:2]]
    assert hard.confidence < 0.5 < easy.confidence


async def test_direct_is_chosen_when_nothing_beats_it(tmp_path):
    assert calibrate(await evaluated(model("never"), tmp_path)).policy.then == "direct"


async def test_direct_is_chosen_when_the_gain_is_over_budget(tmp_path):
    run = await evaluated(model("EXAMPLE"), tmp_path)
    assert calibrate(run, budget=1.1).policy.then == "direct"


@pytest.mark.parametrize(("cost", "chosen"), [(1.4, 1), (1.6, 0)])
def test_half_a_point_buys_half_as_much_time_again(cost, chosen):
    right = np.arange(1000) % 2.0
    direct = SimpleNamespace(scores=right, seconds=np.ones(1000))
    better = SimpleNamespace(scores=right + 0.005, seconds=np.full(1000, cost))
    assert choose_policy([direct, better], budget=2)[0] is [direct, better][chosen]


def test_a_lucky_policy_must_pay_for_the_searchs_time_on_unseen_questions():
    luck = np.random.default_rng(5)
    right = (luck.random(200) < 0.6).astype(float)
    direct = SimpleNamespace(scores=right, seconds=np.ones(200))
    others = [
        SimpleNamespace(
            scores=np.where(luck.random(200) < 0.2, luck.random(200) < 0.6, right),
            seconds=np.full(200, 1.9),
        )
        for _ in range(10)
    ]
    best, _, unseen = choose_policy([direct, *others], budget=2)
    assert max(other.scores.mean() for other in others) > right.mean() + 0.01
    assert unseen.accuracy > right.mean()
    assert best is direct


async def test_too_few_questions_are_refused(tmp_path):
    with pytest.raises(InputError, match="needs 20 questions"):
        calibrate(await evaluated(model("never"), tmp_path, ROWS[:5]))


async def test_the_command_writes_a_profile(tmp_path):
    await evaluated(model("EXAMPLE"), tmp_path)
    result = CliRunner().invoke(cli, ["calibrate", str(tmp_path), "--budget", "100"])
    assert "cross-validated" in result.output
    assert load_profile(tmp_path / "calibrated.toml").auto.then == "correct"


@pytest.mark.parametrize(
    ("first", "recheck_below", "skip"),
    [("7777", 0, ()), ("500", 0.15, ()), (None, 0, ("text",))],
)
async def test_it_chooses_among_the_text_checkers_policies(tmp_path, first, recheck_below, skip):
    """One answer in three is misread, or is another number that is printed, or none is wrong."""

    def reply(prompt):
        text = prompt.turns[-1].text
        n = int(re.search(r"item (\d+)", text)[1])
        if n % 3 or "Question:" in text or first is None:
            return Reply(str(1000 + n), logprob=log(0.95))
        return Reply(first, logprob=log(0.1))

    rows = [replace(row, images=(plain_picture(),)) for row in ROWS]
    sherlock = reading(scripted(ScriptedEngine(reply)), "500", *(row.answer for row in ROWS))
    halves = [
        await evaluate(sherlock, rows[half::2], parse_arms("evidence"), tmp_path / str(half))
        for half in (0, 1)
    ]
    for outcome in (
        each for run in halves for arm in run.outcomes.values() for each in arm.values()
    ):
        for attempt in outcome.trace.attempts:
            attempt.seconds, attempt.check_seconds = 1.0, 0.1 * bool(attempt.findings)
    result = calibrate(halves)
    assert (result.questions, result.fitted.accuracy) == (60, 1)
    assert (result.policy.recheck_below, result.policy.skip) == (recheck_below, skip)
    live = reading(scripted(ScriptedEngine(reply), auto=result.policy), "500", "1000")
    assert (await live.ask(plain_picture(), rows[0].question)).answer == "1000"
