"""Never worse by default: `guarded` selection, and `auto`."""

from math import log

import pytest

from sherlock_infer.profiles import Policy
from sherlock_infer.profiles.schema import ConfidenceModel
from tests.fakes import Reply, ScriptedEngine, plain_picture, scripted, verdict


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


async def test_a_revision_replaces_cut_off_reasoning_but_not_cut_off_prose():
    assert await corrected(Reply("<SUMMARY>I will", "length"), "8") == ("8", 2)
    assert await corrected(Reply("The chart shows", "length"), "8") == ("The chart shows", 2)


async def test_a_second_opinion_may_give_the_revisions_answer_in_a_sentence():
    replies = ("South.", "South sold the most bicycles with 67.")
    assert await corrected(*replies, draft="West sold the most.") == ("South.", 2)


async def test_a_failed_revision_does_not_replace_the_first_answer():
    sherlock = scripted(ScriptedEngine("7", "8"), ScriptedEngine(verdict("No")))
    assert (await sherlock.ask(None, "How many?", mode="verify")).answer == "7"


@pytest.mark.parametrize(
    ("is_trained", "has_verifier", "answer", "verified"),
    [
        (False, False, "7", False),
        (False, True, "7", False),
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


LOOK = Policy(
    sure_at=0.6,
    then="look",
    views=("repeated", "magnified"),
    lead=0.5,
    confidence=ConfidenceModel(intercept=0, support=1, agreement=0, opposition=0),
)


@pytest.mark.parametrize(
    ("replies", "answer", "attempts", "confidence"),
    [
        ([sure("7", 0.7)], "7", 1, 0.7),
        ([sure("7", 0.3), sure("7", 0.4)], "7", 2, 0.4),
        ([sure("7", 0.5), sure("8", 0.3), sure("8", 0.35)], "8", 3, 0.35),
    ],
)
async def test_auto_looks_again_only_while_unsure(replies, answer, attempts, confidence):
    trace = await scripted(ScriptedEngine(*replies), auto=LOOK).ask(plain_picture(), "How many?")
    assert (trace.answer, len(trace.attempts)) == (answer, attempts)
    assert trace.confidence == pytest.approx(confidence)


async def test_auto_votes_with_its_greedy_answer_among_the_samples():
    engine = ScriptedEngine(sure("7", 0.2), "8")
    policy = Policy(sure_at=0.5, then="vote", temperature=0, samples=3)
    assert (await scripted(engine, auto=policy).ask(None, "How many?")).answer == "8"
    assert [sampling.temperature for _, sampling, _ in engine.calls] == [0, 0.7, 0.7]


async def test_auto_checks_a_draft_whatever_its_policy():
    trace = await scripted(ScriptedEngine("8"), auto=LOOK).ask(None, "How many?", draft="7")
    assert (trace.attempts[1].kind, trace.answer) == ("correction", "8")


async def test_auto_spends_nothing_on_prose_that_no_other_attempt_could_match():
    prose = "The chart shows sales in four regions. They differ widely. The south leads by far."
    engine = ScriptedEngine(sure(prose, 1e-9))
    trace = await scripted(engine, auto=LOOK).ask(plain_picture(), "Describe the chart.")
    assert (trace.answer, len(engine.calls), trace.confidence) == (prose, 1, None)


@pytest.mark.parametrize(("reply", "views"), [(sure("7", 0.1), [None, "repeated"]), ("7", [None])])
async def test_auto_skips_views_that_could_tell_it_nothing(reply, views):
    trace = await scripted(ScriptedEngine(reply), auto=LOOK).ask(None, "How many?")
    assert [attempt.view for attempt in trace.attempts] == views
