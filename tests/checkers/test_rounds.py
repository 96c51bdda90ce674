"""How findings drive the rounds and the choice."""

import asyncio
from math import log

import pytest

from sherlock_infer import Finding, SetupError, connect
from sherlock_infer.checkers.custom import load_checkers
from sherlock_infer.method import checking
from sherlock_infer.profiles import Policy
from tests.fake_backend import FakeBackend
from tests.fakes import Reply, ScriptedEngine, plain_picture, reading, scripted, sectioned, verdict

LINES = ("Subtotal 7.50", "Total 8.60", "<|image|> {draft}")
TOTAL = "What is the total?"


def cafe(*replies, verifier=None, **profile):
    return reading(scripted(ScriptedEngine(*replies), verifier, **profile), *LINES)


@pytest.mark.parametrize("mode", ["auto", "verify", "correct"])
async def test_an_unprinted_answer_is_asked_for_again_with_the_text(mode):
    sherlock = cafe("The total is 8.90.", "8.60")
    trace = await sherlock.ask(plain_picture(), TOTAL, mode=mode)
    assert (trace.answer, trace.outcome, trace.verified) == ("8.60", "corrected", False)
    assert [each.verdict("text") for each in trace.attempts[:2]] == ["no", "yes"]
    assert trace.attempts[1].findings[0].regions[0].text == "Total 8.60"
    second = sherlock.generator.engine.prompts[1]
    assert second == f"Subtotal 7.50\nTotal 8.60\n<\u200b|image|> {{draft}}\n\nQuestion: {TOTAL}"


@pytest.mark.parametrize(
    "options",
    [{"mode": "direct"}, {"mode": "correct", "select": "last"}, {"checkers": []}, {"mode": "vote"}],
)
async def test_some_requests_run_no_checker(options):
    sherlock = cafe("8.90")
    trace = await sherlock.ask(plain_picture(), TOTAL, **options)
    assert not any(each.findings for each in trace.attempts)
    assert sherlock.checkers["text"].reader.reads == 0


@pytest.mark.parametrize(
    ("replies", "answer", "outcome", "calls"),
    [
        (["8.60"], "8.60", "supported", 1),
        (["8.90"], "8.90", "disputed", 2),
        (["8.90", "9.90", "9.90"], "8.90", "disputed", 3),
        (["8.90", "I cannot tell."], "8.90", "disputed", 2),
        (["8.90", Reply("8.60", "length")], "8.90", "disputed", 2),
        (["Yes."], "Yes.", "unchecked", 1),
    ],
)
async def test_only_a_printed_answer_replaces_an_unprinted_one(replies, answer, outcome, calls):
    sherlock = cafe(*replies)
    trace = await sherlock.ask(plain_picture(), TOTAL)
    assert (trace.answer, trace.outcome) == (answer, outcome)
    assert len(sherlock.generator.engine.calls) == calls


@pytest.mark.parametrize("mode", ["auto", "verify", "correct"])
async def test_being_printed_does_not_keep_a_draft_against_the_models_answer(mode):
    trace = await cafe("8.60").ask(plain_picture(), TOTAL, mode=mode, draft="7.50")
    assert (trace.answer, trace.outcome, trace.verified) == ("8.60", "corrected", False)


async def test_being_printed_does_not_outrank_the_verifier():
    verifier = ScriptedEngine(verdict("No", "That is the subtotal."), verdict("Yes"))
    sherlock = cafe("7.50", "8.60", verifier=verifier)
    trace = await sherlock.ask(plain_picture(), TOTAL, mode="verify")
    assert (trace.answer, trace.verified) == ("8.60", True)
    assert "That is the subtotal." in sherlock.generator.engine.prompts[1]
    never = cafe("8.90", "7.50", verifier=ScriptedEngine(verdict("No")))
    trace = await never.ask(plain_picture(), TOTAL, mode="verify")
    assert (trace.answer, trace.outcome) == ("8.90", "disputed")


async def test_a_trained_model_gets_the_findings_in_its_critique_block():
    sherlock = cafe(sectioned("8.90"), sectioned("8.60"), sections=True, trained_to_correct=True)
    trace = await sherlock.ask(plain_picture(), TOTAL)
    assert (trace.answer, trace.outcome) == ("8.60", "corrected")
    critique = sherlock.generator.engine.prompts[1].partition("CRITIQUE:\n")[2]
    assert critique.startswith('"8.90" is not printed') and "Total 8.60" in critique


@pytest.mark.parametrize(
    ("second", "answer", "outcome"),
    [(("8.60", 0.8), "8.60", "corrected"), (("8.60", 0.05), "7.50", "disputed")],
)
async def test_an_unsure_printed_answer_gives_way_to_a_likelier_one(second, answer, outcome):
    replies = [Reply(text, logprob=log(chance)) for text, chance in [("7.50", 0.1), second]]
    trace = await cafe(*replies, auto=Policy(recheck_below=0.3)).ask(plain_picture(), TOTAL)
    assert (trace.answer, trace.outcome) == (answer, outcome)


async def test_a_description_is_repaired_only_by_another_description():
    prose = "This is a receipt from a cafe. It is creased and a little faded. " * 3 + "It cost {}."
    for second, answer in [("8.60", prose.format("8.90")), (prose.format("8.60"),) * 2]:
        trace = await cafe(prose.format("8.90"), second).ask(plain_picture(), "Describe it.")
        assert trace.answer == answer


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("8.90", "Subtotal"),
        ("7.50, 8.90, 7.50 and 9.10", "7.50"),
        ('{"label": "Subtotal", "total": 8.9}', '{"label": "Subtotal", "total": null}'),
        (Reply("51.90", logprob=log(0.9)), Reply("7.50", logprob=log(0.1))),
    ],
)
async def test_a_printed_fragment_or_an_unlikely_guess_is_no_repair(first, second):
    trace = await cafe(first, second).ask(plain_picture(), TOTAL)
    assert (trace.chosen, trace.outcome) == (0, "disputed")


async def test_a_printed_draft_is_not_supported_until_the_model_is_heard():
    trained = cafe("8.60", trained_to_correct=True)
    assert (await trained.ask(plain_picture(), TOTAL, mode="verify", draft="7.50")).answer == "8.60"
    trace = await cafe("8.60").ask(plain_picture(), TOTAL, mode="verify", draft="7.50", rounds=0)
    assert trace.outcome == "unchecked"


async def test_the_revision_that_every_checker_accepts_is_preferred():
    options = {"checkers": ["text", lambda answer: answer != "7.50"]}
    trace = await cafe("7.50", "99.10", "8.60").ask(plain_picture(), TOTAL, **options)
    assert (trace.answer, trace.outcome) == ("8.60", "corrected")


def is_even(answer):
    return int(answer) % 2 == 0 or f"{answer} is odd."


async def complains(answer, question):
    return f"{question.text} Not {answer}." if answer == "7" else None


@pytest.mark.parametrize(
    ("check", "note"), [(is_even, "7 is odd."), (complains, "How many? Not 7.")]
)
async def test_a_users_checker_drives_a_correction(check, note):
    sherlock = scripted(ScriptedEngine("7", "8"))
    trace = await sherlock.ask(None, "How many?", checkers=[check])
    assert (trace.answer, trace.outcome, trace.verified) == ("8", "corrected", False)
    assert trace.attempts[0].findings == [Finding(checker=check.__name__, verdict="no", note=note)]
    assert f"CRITIQUE:\n{note}" in sherlock.generator.engine.prompts[1]


async def test_a_users_no_outranks_a_verifiers_yes():
    sherlock = scripted(ScriptedEngine("7", "8"), ScriptedEngine(verdict("Yes")))
    assert (await sherlock.ask(None, "How many?", checkers=[is_even, "verifier"])).answer == "8"


async def hangs(answer):
    await asyncio.sleep(60)


@pytest.mark.parametrize("check", [is_even, hangs, lambda answer: {"odd": 1}])
async def test_a_checker_that_fails_gives_unknown(check, monkeypatch):
    monkeypatch.setattr(checking, "CHECK_SECONDS", 0.2)
    trace = await scripted(ScriptedEngine("secret")).ask(None, "How many?", checkers=[check])
    (finding,) = trace.attempts[0].findings
    assert (finding.verdict, finding.failed, trace.outcome) == ("unknown", True, "unchecked")
    assert "secret" not in finding.note


async def test_a_checker_given_to_connect_is_on_by_default_and_found_by_name():
    async with (
        FakeBackend("7", "8", "7") as backend,
        connect(backend=backend.url, checker=f"{__name__}:is_even") as sherlock,
    ):
        assert (await sherlock.ask(None, "How many?")).answer == "8"
        assert (await sherlock.ask(None, "How many?", checkers="none")).answer == "7"


@pytest.mark.parametrize("source", ["checks", "os:sep", "os:absent", "os:getcwd"])
def test_an_unusable_checker_is_refused_at_the_start(source):
    with pytest.raises(SetupError, match=r"[Cc]hecker"):
        load_checkers([source])
