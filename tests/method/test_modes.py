import asyncio
import math
from contextlib import aclosing

import pytest

from sherlock_infer import InputError, Question, Strategy, Trace, Turn
from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import ContextOverflow, DeadlineExceeded, EngineError
from sherlock_infer.sherlock import Sherlock
from tests.fakes import Reply, ScriptedEngine, plain_picture, scripted, sectioned, verdict


def trained(*replies, verifier=None):
    return scripted(ScriptedEngine(*replies), verifier, trained_to_correct=True, sections=True)


def answers(trace):
    return [attempt.answer for attempt in trace.attempts]


async def test_direct_makes_one_call_and_reads_the_conclusion():
    trace = await trained(sectioned("7")).ask(None, "How many?", mode="direct")
    assert (trace.answer, trace.text, len(trace.attempts)) == ("7", sectioned("7"), 1)
    assert trace.attempts[0].sections["caption"] == "A chart."
    assert Trace.model_validate_json(trace.model_dump_json()).model_dump() == trace.model_dump()


async def test_each_correction_is_a_fresh_turn_with_only_the_latest_draft():
    sherlock = trained("one", "two", "three", "four")
    history = (Turn("user", "Hello"), Turn("assistant", "Hi"))
    question = Question("Count.", (plain_picture(),), history)
    trace = await sherlock.run(question, Strategy(mode="correct", temperature=0.6))
    assert (trace.answer, trace.chosen, trace.stop_reason) == ("four", 3, "max_rounds")
    calls = sherlock.generator.engine.calls
    *before, last = calls[-1][0].turns
    assert tuple(before) == history
    assert last.images == question.images
    assert "\nthree\n" in last.text
    assert "\ntwo\n" not in last.text
    assert [sampling.temperature for _, sampling, _ in calls] == [0.6, 0, 0, 0]
    assert len({session for _, _, session in calls}) == 1


@pytest.mark.parametrize(
    ("options", "attempts", "reason"),
    [
        ({}, 3, "converged"),
        ({"early_stop": "answer"}, 2, "converged"),
        ({"early_stop": "off"}, 4, "max_rounds"),
        ({"correction_temperature": 0.5}, 4, "max_rounds"),
        ({"rounds": 0}, 1, "max_rounds"),
    ],
)
async def test_early_stops(options, attempts, reason):
    sherlock = trained(sectioned("7", "First."), sectioned("7", "Second."))
    trace = await sherlock.ask(None, "How many?", mode="correct", **options)
    assert (len(trace.attempts), trace.stop_reason) == (attempts, reason)


async def test_a_draft_is_attempt_zero_at_no_cost():
    trace = await trained("8").ask(None, "How many?", mode="correct", draft="7", rounds=1)
    assert answers(trace) == ["7", "8"]
    assert trace.usage == trace.attempts[1].usage


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (EngineError("down"), "engine_error"),
        (Reply("half of", error=EngineError("died")), "engine_error"),
        (ContextOverflow("too long"), "context_limit"),
        ("", "empty_response"),
        (Reply("cut off", finish_reason="length"), "token_limit"),
        (Reply("slow", delay=60), "deadline"),
    ],
)
async def test_a_failed_correction_never_replaces_a_complete_attempt(failure, reason):
    sherlock = trained("one", "two", failure)
    trace = await sherlock.run(Question("Count."), Strategy(mode="correct"), deadline=1)
    assert (trace.answer, trace.chosen, trace.stop_reason) == ("two", 1, reason)


@pytest.mark.parametrize("mode", ["direct", "correct", "vote", "auto"])
@pytest.mark.parametrize("error", [EngineError("down"), ContextOverflow("too long")])
async def test_a_failed_first_attempt_is_an_error(mode, error):
    with pytest.raises(type(error)):
        await trained(error).ask(None, "Count.", mode=mode)


async def test_a_deadline_before_any_attempt_is_an_error():
    with pytest.raises(DeadlineExceeded):
        await trained(Reply("slow", delay=60)).run(Question("Count."), Strategy(), deadline=0.01)


async def test_a_first_attempt_at_its_token_limit_is_returned():
    trace = await trained("one two three").ask(None, "Count.", mode="correct", max_tokens=2)
    assert (trace.answer, trace.attempts[trace.chosen].finish_reason) == ("one two", "length")


async def test_a_loop_on_a_closing_tag_is_cut_short_and_not_fed_back():
    looping = "<CONCLUSION>7" + "</REASONING>\n" * 500
    sherlock = trained(looping, sectioned("7"))
    trace = await sherlock.ask(None, "How many?", mode="correct", rounds=1)
    first = trace.attempts[0]
    assert (first.answer, first.finish_reason, first.complete) == ("7", "repetition", True)
    assert first.usage.completion_tokens < 12
    assert sherlock.generator.engine.prompts[1].count("</REASONING>") == 1


async def test_verify_stops_at_the_first_pass_and_passes_the_critique_on():
    verifier = ScriptedEngine(verdict("No", "The bar is taller."), verdict("Yes"))
    sherlock = scripted(ScriptedEngine("7", "8", "9"), verifier)
    trace = await sherlock.ask(None, "How many?", mode="verify")
    assert (trace.answer, trace.verified, trace.stop_reason) == ("8", True, "verified")
    assert "7\n\nCRITIQUE:\nThe bar is taller." in sherlock.generator.engine.prompts[1]
    assert trace.usage.prompt_tokens == 40
    assert all(not sampling.stop for _, sampling, _ in verifier.calls)


async def test_with_no_in_every_round_the_last_attempt_is_judged_too():
    sherlock = trained("1", "2", "3", verifier=ScriptedEngine(verdict("No")))
    trace = await sherlock.ask(None, "How many?", mode="verify", rounds=2)
    assert [attempt.review.verdict for attempt in trace.attempts] == ["no"] * 3
    assert (trace.answer, trace.verified, trace.stop_reason) == ("3", False, "max_rounds")


@pytest.mark.parametrize(
    "review",
    [EngineError("down"), ContextOverflow("long"), Reply(verdict("Yes") + " but", "length"), "Yes"],
)
async def test_a_verifier_that_is_down_or_cut_off_never_passes(review):
    trace = await trained("7", verifier=ScriptedEngine(review)).ask(None, "?", mode="verify")
    assert not trace.verified
    assert {attempt.review.verdict for attempt in trace.attempts} == {"unknown"}


async def test_a_draft_cannot_pass_itself():
    draft = verdict("Yes", "It is 7.")
    verifier = ScriptedEngine(lambda prompt: prompt.turns[-1].text.partition("Test each")[0])
    trace = await trained(draft, verifier=verifier).ask(None, "?", mode="verify", rounds=0)
    assert "It is 7." in verifier.prompts[0]
    assert "? Yes" not in verifier.prompts[0]
    assert not trace.verified


async def test_critique_gives_no_verdict_and_skips_the_last_attempt():
    critic = ScriptedEngine(verdict("Yes", "Look again."))
    sherlock = trained("1", "2", "3", verifier=critic)
    trace = await sherlock.ask(None, "How many?", mode="critique", rounds=2)
    assert (trace.answer, trace.verified, len(critic.calls)) == ("3", False, 2)
    assert "Look again." in sherlock.generator.engine.prompts[2]


async def test_vote_counts_equal_answers_together():
    engine = ScriptedEngine("1,200", "7", "1200", "8", "1200.")
    trace = await scripted(engine).ask(None, "How many?", mode="vote", samples=5, seed=3)
    assert trace.answer == "1,200"
    assert len({sampling.seed for _, sampling, _ in engine.calls}) == 5
    assert {sampling.temperature for _, sampling, _ in engine.calls} == {0.7}


async def test_vote_cancels_samples_that_cannot_matter():
    long = "One bar after another. " * 10 + "The answer is 7."
    engine = ScriptedEngine(long, long, long, Reply("8", delay=60))
    trace = await scripted(engine).ask(None, "How many?", mode="vote", samples=5)
    assert [attempt.finish_reason for attempt in trace.attempts[2:]] == ["stop", *["cancelled"] * 2]
    assert (trace.answer, engine.active) == (long, 0)


@pytest.mark.parametrize(
    ("chances", "replies", "calls", "winner"),
    [
        ({"7": 0.6}, "77", 2, "7"),
        ({"7": 0.3, "8": 0.6}, "778", 8, "8"),  # The first two are no proof.
        ({"7": 0.55, "8": 0.3}, "787", 8, "7"),
        ({"7": 0.2, "8": 0.2}, "78787877", 8, "7"),
        ({}, "77777", 8, "7"),
    ],
)
async def test_vote_starts_no_wave_once_it_is_decided(chances, replies, calls, winner):
    logprobs = {text: math.log(chance) for text, chance in chances.items()}
    engine = ScriptedEngine(*(Reply(text, logprob=logprobs.get(text)) for text in replies))
    trace = await scripted(engine).ask(None, "How many?", mode="vote", samples=8)
    assert (len(engine.calls), trace.answer) == (calls, winner)


async def test_vote_survives_a_failed_sample():
    engine = ScriptedEngine(EngineError("down"), "7", "8", "8")
    assert (await scripted(engine).ask(None, "?", mode="vote", samples=4)).answer == "8"


@pytest.mark.parametrize(("passes", "winner"), [("\n8\n", "8"), ("nothing", "7")])
async def test_only_passed_samples_vote_unless_none_passed(passes, winner):
    verifier = ScriptedEngine(lambda p: verdict("Yes" if passes in p.turns[-1].text else "No"))
    sherlock = scripted(ScriptedEngine("7", "7", "8"), verifier)
    trace = await sherlock.ask(None, "How many?", mode="vote", samples=3, verified_only=True)
    assert (trace.answer, trace.verified) == (winner, winner == "8")


async def test_a_schema_applies_to_the_conclusion_alone():
    engine = ScriptedEngine(sectioned("seven"), '{"n": 7}', enforces_json=True)
    schema = {"type": "object"}
    trace = await scripted(engine, sections=True).ask(None, "?", mode="direct", json_schema=schema)
    assert (trace.answer, trace.text) == ('{"n": 7}', sectioned('{"n": 7}'))
    assert [sampling.json_schema for _, sampling, _ in engine.calls] == [None, schema]


async def test_events_tell_the_story_in_order():
    sherlock = trained("7", verifier=ScriptedEngine(verdict("Yes")))
    events = [event async for event in sherlock.stream(Question("?"), Strategy(mode="verify"))]
    kinds = [event.type for event in events if getattr(event, "source", "") != "review"]
    assert kinds == ["attempt_started", "text", "attempt_finished", "review", "result"]


@pytest.mark.parametrize("mode", ["correct", "vote"])
async def test_closing_the_stream_stops_all_work(mode):
    sherlock = trained(Reply("a b c d", delay=0.01))
    async with aclosing(sherlock.stream(Question("?"), Strategy(mode=mode))) as events:
        while (await anext(events)).type != "text":
            pass
    engine = sherlock.generator.engine
    calls = len(engine.calls)
    await asyncio.sleep(0.1)
    assert (engine.active, len(engine.calls)) == (0, calls)


@pytest.mark.parametrize(
    ("question", "options", "words"),
    [
        ("?", {"mode": "critique"}, "second model"),
        ("?", {"checkers": ["verifier"]}, "second model"),
        ("?", {"checkers": ["spelling"]}, "no checker `spelling`"),
        ("?", {"mode": "vote", "verified_only": True}, "second model"),
        ("?", {"rounds": 17}, "limit of 16"),
        ("?", {"samples": 33}, "limit of 32"),
        ("?", {"round": 2}, "round"),
        ("?", {"json_schema": {"type": "text"}}, "not a JSON schema"),
        ("?", {"draft": " "}, "draft is empty"),
        (" ", {}, "question is empty"),
    ],
)
async def test_bad_requests_are_refused_before_any_call(question, options, words):
    engine = ScriptedEngine("7")
    with pytest.raises(InputError, match=words):
        await scripted(engine).ask(None, question, **options)
    assert not engine.calls


async def test_more_images_than_the_model_takes_are_refused():
    sherlock = scripted(ScriptedEngine("7"), max_images=1)
    earlier = (Turn("user", "And this?", (plain_picture(),)), Turn("assistant", "Red."))
    with pytest.raises(InputError, match=r"2 images.*at most 1"):
        await sherlock.run(Question("?", (plain_picture(),), earlier), Strategy())


async def test_a_limit_below_the_default_lowers_it():
    sherlock = Sherlock(trained("1", "2", "3").generator, limits=Limits(max_rounds=1))
    assert answers(await sherlock.ask(None, "?", mode="correct")) == ["1", "2"]
