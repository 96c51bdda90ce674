"""Results that are true: the outcome, a vote's tally, what was verified, and the confidence."""

import subprocess
import sys
from math import log

import pytest

from sherlock_infer import Question, SetupError, Strategy, connect
from sherlock_infer.errors import EngineError
from sherlock_infer.profiles import Policy
from sherlock_infer.profiles.schema import ConfidenceModel
from tests.fake_backend import FakeBackend
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned, verdict

WHICH = "Which region sold the most?"
PROSE = [
    "The chart shows bicycle sales in four regions. The south leads by far. The east trails.",
    "The chart shows bicycle sales in four regions. The south leads. The rest are close.",
    "The chart shows sales of bicycles by region. The south leads by far. The west is next.",
    "Two dogs run along a beach at dusk. One carries a stick. Gulls circle above them.",
]
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
CALIBRATED = Policy(
    confidence=ConfidenceModel(intercept=0, support=1, agreement=-0.5, opposition=-1)
)


def sure(text, probability):
    return Reply(text, logprob=log(probability))


def model(fresh, correction):
    return ScriptedEngine(lambda p: correction if "EXAMPLE" in p.turns[-1].text else fresh)


@pytest.mark.parametrize("mode", ["correct", "auto"])
@pytest.mark.parametrize(
    ("draft", "fresh", "correction", "answer", "outcome"),
    [
        ("West", "South", "South", "South", "corrected"),
        ("West", "South", "North", "South", "corrected"),
        (PROSE[3], PROSE[0], PROSE[0], PROSE[0], "corrected"),
        (PROSE[3], PROSE[0], PROSE[1], PROSE[0], "disputed"),
        ("South", "The South region sold the most.", "South", "South", "supported"),
        ("South", "South", "North", "South", "supported"),
        ("West", sure("South", 0.9), "West", "South", "disputed"),
        ("West", sure("South", 0.1), "West", "West", "disputed"),
        ("West", "I cannot tell.", "I cannot tell.", "West", "unchecked"),
    ],
)
async def test_a_draft_is_kept_only_when_something_agrees(
    mode, draft, fresh, correction, answer, outcome
):
    trace = await scripted(model(fresh, correction)).ask(None, WHICH, mode=mode, draft=draft)
    assert (trace.answer, trace.outcome) == (answer, outcome)
    assert trace.attempts[trace.chosen].answer == answer
    calls = len([each for each in trace.attempts if each.kind == "correction"]) + 1
    assert trace.usage.prompt_tokens == 10 * calls


@pytest.mark.parametrize(
    ("replies", "options", "trained", "outcome"),
    [
        (["7"], {"mode": "direct"}, False, "unchecked"),
        (["7"], {"mode": "correct"}, False, "unchecked"),
        (["7", "8"], {"mode": "correct"}, False, "disputed"),
        (["7", "8"], {"mode": "correct", "select": "last"}, False, "disputed"),
        (["7", "8"], {"mode": "correct"}, True, "corrected"),
        (["7"], {"mode": "direct", "draft": "8"}, False, "unchecked"),
        (["7"], {"mode": "verify"}, False, "unchecked"),
    ],
)
async def test_rereading_alone_supports_nothing(replies, options, trained, outcome):
    sherlock = scripted(ScriptedEngine(*replies), trained_to_correct=trained)
    assert (await sherlock.ask(None, "How many?", **options)).outcome == outcome


@pytest.mark.parametrize(
    ("reviews", "outcome", "reason"),
    [
        ([verdict("Yes")], "supported", "verified"),
        ([verdict("No"), verdict("Yes")], "corrected", "verified"),
        ([verdict("No")], "disputed", "max_rounds"),
        ([EngineError("Down.")], "unchecked", "verifier_error"),
        ([f"<think>{verdict('Yes')}</think> Hard to say."], "disputed", "max_rounds"),
        ([f"{verdict('No')}</think>{verdict('<|begin_of_box|>Yes')}"], "supported", "verified"),
    ],
)
async def test_the_verifiers_part(reviews, outcome, reason):
    sherlock = scripted(ScriptedEngine("7", "8"), ScriptedEngine(*reviews))
    trace = await sherlock.ask(None, "How many?", mode="verify")
    assert (trace.outcome, trace.stop_reason) == (outcome, reason)
    assert trace.attempts[0].findings[0].checker == "verifier"
    assert not any("think>" in prompt for prompt in sherlock.generator.engine.prompts)


@pytest.mark.parametrize(
    ("samples", "votes", "reason", "outcome"),
    [
        (["7", "8", "7.0"], [2, 1], "majority", "supported"),
        (["7", "8", "7", "8"], [2, 2], "tie", "disputed"),
        (["1", "2", "3"], [1, 1, 1], "no_agreement", "disputed"),
        (["1", "2", "3", "7", "7"], [2, 1, 1, 1], "plurality", "disputed"),
        ([EngineError("Down.")] * 7 + ["7"], [1], "engine_error", "unchecked"),
        ([Reply("so", "length")] * 3 + ["7"], [1], "nothing_to_compare", "unchecked"),
        (["5", "5 cm", "5 m", "6", "6", "6"], [3, 1, 1, 1], "plurality", "disputed"),
        (
            ['{"a": 1, "b": 3}', '{"a": 1, "b": 9}', '{"b":9,"a":1}'],
            [2, 1],
            "majority",
            "supported",
        ),
    ],
)
async def test_a_vote_has_a_tally_and_a_true_reason(samples, votes, reason, outcome):
    sherlock = scripted(ScriptedEngine(*samples))
    trace = await sherlock.ask(None, "How long?", mode="vote", samples=len(samples))
    assert [each.votes for each in trace.tally] == votes
    assert (trace.stop_reason, trace.outcome) == (reason, outcome)
    assert trace.chosen in trace.tally[0].attempts
    assert sum(bool(each.error) for each in trace.attempts) == (
        7 if reason == "engine_error" else 0
    )


async def test_a_vote_on_prose_returns_a_typical_sample():
    samples = [sure("I can't help.", 0.9), "I can't help.", *reversed(PROSE)]
    trace = await scripted(ScriptedEngine(*samples)).ask(None, "Describe.", mode="vote", samples=6)
    assert trace.answer in PROSE[:3]
    assert (trace.stop_reason, trace.outcome) == ("nothing_to_compare", "unchecked")


async def test_a_letter_and_its_options_text_converge():
    question = "Which colour?\nA. Red\nB. Blue"
    sherlock = scripted(ScriptedEngine("B", "Blue", "B"))
    trace = await sherlock.ask(None, question, mode="correct", early_stop="answer")
    assert (len(trace.attempts), trace.stop_reason) == (2, "converged")


async def test_under_a_schema_what_is_checked_is_what_is_returned():
    answer = '{"n": 7, "note": "</CONCLUSION>"}'
    engine = ScriptedEngine(sectioned("seven"), answer, enforces_json=True)
    verifier = ScriptedEngine(verdict("Yes"))
    sherlock = scripted(engine, verifier, sections=True)
    trace = await sherlock.ask(None, "How many?", mode="verify", json_schema=SCHEMA)
    assert (trace.answer, trace.verified, len(engine.calls)) == (answer, True, 2)
    assert trace.text in verifier.prompts[0]


@pytest.mark.parametrize("mode", ["direct", "verify", "auto"])
@pytest.mark.parametrize(("draft", "answer"), [("seven", '{"n": 7}'), ('{"n":7}', '{"n":7}')])
async def test_a_draft_is_never_rewritten_or_returned_against_the_schema(mode, draft, answer):
    sherlock = scripted(
        ScriptedEngine('{"n": 7}', enforces_json=True), ScriptedEngine(verdict("Yes"))
    )
    trace = await sherlock.ask(None, "How many?", mode=mode, json_schema=SCHEMA, draft=draft)
    assert (trace.attempts[0].text, trace.answer) == (draft, answer)
    assert trace.verified == (mode != "direct")


async def test_a_draft_that_breaks_the_schema_is_no_fallback():
    engine = ScriptedEngine(EngineError("Down."), enforces_json=True)
    with pytest.raises(EngineError):
        await scripted(engine).run(Question("?", draft="seven"), Strategy(json_schema=SCHEMA))


@pytest.mark.parametrize(
    "reply",
    [
        "<think>So the answer is 4.</think> 5",
        "So the answer is 4.\n</think>\n\n5",
        "<think>So the answer is 4.</think><|begin_of_box|>5<|end_of_box|>",
    ],
)
async def test_thinking_is_neither_answer_nor_draft(reply):
    sherlock = scripted(ScriptedEngine(reply))
    trace = await sherlock.ask(None, "How many?", mode="correct")
    assert (trace.answer, trace.attempts[0].thinking) == ("5", "So the answer is 4.")
    assert "answer is 4" not in sherlock.generator.engine.prompts[1]


async def test_confidence_follows_the_answer_and_not_the_wording():
    async def confidence(reply, question=WHICH, verifier=None, **options):
        sherlock = scripted(ScriptedEngine(reply), verifier, auto=CALIBRATED)
        return (await sherlock.ask(None, question, **options)).confidence

    alone = await confidence(sure("South", 0.9))
    assert alone == pytest.approx(0.9)
    # The scripted doubt is all on the first token, which here is not the answer.
    assert await confidence(sure("The answer is South.", 0.2)) > alone
    assert await confidence(sure("South", 0.9), mode="vote") >= alone
    assert await confidence(sure("South", 0.99), verifier=ScriptedEngine(verdict("No"))) < 0.05
    assert await confidence(Reply("South", "length", log(0.9))) is None
    assert await confidence(sure("Hello! How can I help you today?", 0.9), "Hi") is None
    assert await confidence(sure("I cannot tell.", 0.9)) is None


async def test_connect_takes_one_backend_and_names_a_bad_option():
    async with FakeBackend("7") as backend, connect(backend=backend.url) as sherlock:
        assert (await sherlock.ask(None, "How many?")).answer == "7"
    with pytest.raises(SetupError, match="dtype"):
        async with connect(dtype="float8"):
            pass


def test_importing_the_package_leaves_pillow_as_it_was():
    code = (
        "import warnings, PIL.Image as pillow; limit = pillow.MAX_IMAGE_PIXELS\n"
        "import sherlock_infer\n"
        "assert pillow.MAX_IMAGE_PIXELS == limit\n"
        "assert pillow.DecompressionBombWarning not in [each[2] for each in warnings.filters]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
