"""Never worse by default: `guarded` selection, and `auto`."""

from math import log

import pytest

from sherlock_infer.profiles import Policy
from tests.fakes import Reply, ScriptedEngine, scripted, verdict


def sure(text, probability):
    return Reply(text, logprob=log(probability))


async def corrected(*replies, **options):
    engine = ScriptedEngine(*replies)
    trace = await scripted(engine).ask(None, "How many?", mode="correct", rounds=1, **options)
    return trace.answer, len(engine.calls)


async def test_an_untrained_model_keeps_its_first_answer_without_evidence():
    assert await corrected("7", "8") == ("7", 2)
    assert await corrected("7", "8", select="last") == ("8", 2)
    assert await corrected(sure("7", 0.6), sure("8", 0.99)) == ("7", 2)
    reasoned = "I count them one by one. " * 4 + "The answer is 7."
    assert await corrected(sure(reasoned, 0.01), sure("8", 0.99)) == (reasoned, 2)


@pytest.mark.parametrize(
    ("opinion", "answer"), [(sure("8", 0.4), "8"), (sure("8", 0.1), "7"), (sure("9", 0.4), "7")]
)
async def test_a_revision_wins_if_it_is_likelier_under_the_plain_question(opinion, answer):
    assert await corrected(sure("7", 0.2), "8", opinion) == (answer, 3)


@pytest.mark.parametrize(("opinion", "answer"), [("8", "8"), ("7", "7")])
async def test_a_draft_is_replaced_if_a_fresh_answer_agrees_with_the_revision(opinion, answer):
    assert await corrected("8", opinion, draft="7") == (answer, 2)


@pytest.mark.parametrize(
    "fragment", ["<SUMMARY>I will", "The chart shows", "<think>Let me count", "7 7 7 7 7 7 7 7"]
)
async def test_a_complete_revision_replaces_a_fragment(fragment):
    assert await corrected(Reply(fragment, "length"), "8") == ("8", 2)


@pytest.mark.parametrize(
    "opinion",
    [sure("There are more than 8 of them, maybe 9.", 0.4), Reply("8", "length", log(0.4))],
)
async def test_an_opinion_that_only_mentions_the_revision_or_is_cut_off_does_not_count(opinion):
    assert await corrected(sure("7", 0.2), "8", opinion) == ("7", 3)


async def test_a_failed_revision_does_not_replace_the_first_answer():
    sherlock = scripted(ScriptedEngine("7", "8"), ScriptedEngine(verdict("No")))
    assert (await sherlock.ask(None, "How many?", mode="verify")).answer == "7"


@pytest.mark.parametrize(
    ("is_trained", "has_verifier", "answer", "verified"),
    [
        (False, False, "7", False),
        (False, True, "7", True),
        (True, False, "8", False),
        (True, True, "7", True),
    ],
)
async def test_uncalibrated_auto_is_the_safest_mode(is_trained, has_verifier, answer, verified):
    verifier = ScriptedEngine(verdict("Yes")) if has_verifier else None
    sherlock = scripted(ScriptedEngine("7", "8"), verifier, trained_to_correct=is_trained)
    trace = await sherlock.ask(None, "How many?")
    assert (trace.mode, trace.answer, trace.verified) == ("auto", answer, verified)
    assert trace.confidence is None


async def test_trained_auto_stops_once_the_answer_has_held_unless_a_verifier_objects():
    replies = ("7", "So the answer is 8.", "The answer is 8.", "Thus the answer is 8.")
    for verifier, calls in ((None, 3), (ScriptedEngine(verdict("No")), 4)):
        engine = ScriptedEngine(*replies)
        await scripted(engine, verifier, trained_to_correct=True).ask(None, "How many?")
        assert len(engine.calls) == calls


async def test_auto_votes_with_its_greedy_answer_among_the_samples():
    engine = ScriptedEngine(sure("7", 0.2), "8")
    policy = Policy(sure_at=0.5, then="vote", temperature=0, samples=3)
    assert (await scripted(engine, auto=policy).ask(None, "How many?")).answer == "8"
    assert [sampling.temperature for _, sampling, _ in engine.calls] == [0, 0.7, 0.7]


async def test_auto_checks_a_draft_whatever_its_policy():
    verifier = ScriptedEngine(verdict("No"), verdict("Yes"))
    sherlock = scripted(ScriptedEngine("8"), verifier, auto=Policy(skip=("verifier",)))
    trace = await sherlock.ask(None, "How many?", draft="7")
    assert (trace.answer, trace.verified, trace.outcome) == ("8", True, "corrected")


async def test_auto_spends_nothing_on_prose_that_no_other_attempt_could_match():
    prose = "The chart shows sales in four regions. They differ widely. The south leads by far."
    engine = ScriptedEngine(sure(prose, 1e-9))
    trace = await scripted(engine, auto=Policy(then="vote")).ask(None, "Describe the chart.")
    assert (trace.answer, trace.stop_reason, len(engine.calls)) == (prose, "nothing_to_compare", 1)


async def test_a_sure_answer_is_spared_the_verifier():
    verifier = ScriptedEngine(verdict("Yes"))
    policy = Policy(then="verify", sure_at=0.5)
    sherlock = scripted(ScriptedEngine(sure("7", 0.9), sure("7", 0.1)), verifier, auto=policy)
    traces = [await sherlock.ask(None, "How many?") for _ in range(2)]
    assert [each.stop_reason for each in traces] == ["confident", "verified"]
