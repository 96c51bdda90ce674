"""The sentences that the terminal and the playground both show."""

import pytest
from pydantic import BaseModel, model_validator

from sherlock_infer.app.cli import rounds
from sherlock_infer.app.story import tell
from sherlock_infer.errors import EngineError, InputError
from tests.fakes import Reply, ScriptedEngine, plain_picture, reading, scripted, verdict
from tests.servers import ROOT

QUESTION = "What is the order number?"


async def traced(replies, reviews=(), printed=("Order AB-1234",), **options):
    verifier = ScriptedEngine(*reviews) if reviews else None
    sherlock = reading(scripted(ScriptedEngine(*replies), verifier), *printed)
    return await sherlock.ask(plain_picture(), QUESTION, **options)


@pytest.mark.parametrize(
    ("replies", "options", "headline", "remark"),
    [
        (["AB-1284", "AB-1234"], {}, 'Corrected from "AB-1284".', '"AB-1284" is not printed'),
        (["AB-1234"], {"draft": "ZZ-9"}, 'Corrected from "ZZ-9".', '"AB-1234" is printed'),
        (
            ["4"],
            {"draft": "5", "checkers": []},
            'Corrected from "5".',
            "Asked the plain question afresh",
        ),
        (
            ["AB-1234"],
            {"mode": "correct", "select": "last", "checkers": ["text"]},
            "Supported by the text in the image, and not corrected.",
            "is printed",
        ),
        (
            ["AB-1284", Reply("AB", error=InputError("refused"))],
            {},
            "Disputed by the text in the image, and not corrected.",
            "1 of 2 attempts failed: refused",
        ),
        (["AB-1234"], {}, "Supported by the text in the image, and not corrected.", "is printed"),
        (["AB-1284"], {}, "Disputed by the text in the image, and not corrected.", "nearest text"),
        (["AB-1284"], {"mode": "direct"}, "Not checked, and not corrected.", "runs no checker"),
        (
            [Reply("AB-", "length")],
            {"mode": "direct"},
            "Not checked, and not corrected.",
            "cut off",
        ),
        (
            ["AB-1234"],
            {"reviews": [verdict("Yes")], "mode": "verify"},
            "Supported by the text in the image and the verifier, and not corrected.",
            "The verifier passed the answer.",
        ),
        (
            ["AB-1234"],
            {"reviews": [verdict("No", "That is a phone.")], "mode": "verify"},
            "Disputed by the verifier, and not corrected.",
            "The verifier rejected the answer: That is a phone.",
        ),
        (
            ["AB-1234"],
            {"reviews": [EngineError("it is down")], "mode": "verify", "checkers": ["verifier"]},
            "Not checked, and not corrected.",
            "The verifier failed: it is down",
        ),
        (
            ["7", "9", EngineError("no room"), "7"],
            {"mode": "vote", "samples": 4},
            "Supported by 2 of 3 samples, and not corrected.",
            "1 of 4 samples failed: no room",
        ),
    ],
)
async def test_the_outcome_comes_with_its_evidence(replies, options, headline, remark):
    trace = await traced(replies, **options)
    story = tell(trace)
    assert story.headline == headline
    assert any(remark in each.text for each in story.remarks)
    shown = rounds.result_block(trace).plain
    assert headline in shown
    assert remark in shown
    assert shown.endswith(f"\n{trace.answer}")


async def test_a_trace_from_before_outcomes_still_says_what_changed():
    trace = await traced(["AB-1284", "AB-1234"])
    assert tell(trace.model_copy(update={"outcome": None})).headline == 'Changed from "AB-1284".'


async def test_a_corrected_answer_that_is_then_repeated_is_not_called_unchanged():
    trace = await traced(["4", "5"], mode="correct", select="last")
    shown = rounds.attempt_block(2, trace.attempts[2], trace.attempts[1]).plain
    assert "same as round 1" in shown


async def test_the_terminal_has_a_line_for_each_field():
    schema = {"type": "object", "properties": {"order": {"type": "string"}, "paid": {}}}
    replies = [f'{{"order": "{code}", "paid": true}}' for code in ("AB-1284", "AB-1234")]
    trace = await traced(replies, json_schema=schema)
    lines = [" ".join(line.split()) for line in rounds.result_block(trace).plain.splitlines()]
    assert 'Corrected: order from "AB-1284". Not checked: paid.' in lines
    assert 'order AB-1234 Corrected from "AB-1284" image 1 at [0, 0, 100, 15]' in lines
    assert "paid true Not checked" in lines


async def test_a_pages_story_is_its_own():
    def reply(prompt):
        if prompt.images[0].place.page == 1:
            return "The total is not given."
        return "$463.50" if "463.50" in prompt.turns[-1].text else "$463.58"

    sherlock = scripted(ScriptedEngine(reply), max_images=1)
    trace = await sherlock.ask(ROOT / "app/playground/examples/booking.pdf", "What is the total?")
    shown = rounds.result_block(trace).plain
    for words in ['Corrected from "$463.58".', "page 2 at [", "Answer (from page 2, round 1)"]:
        assert words in shown


async def test_a_rule_that_caused_a_repair_is_quoted():
    class Bill(BaseModel):
        items: list[int]
        total: int

        @model_validator(mode="after")
        def adds_up(self):
            assert sum(self.items) == self.total, "The items must add up to the total."
            return self

    replies = [f'{{"items": [2, 3], "total": {total}}}' for total in (6, 5)]
    story = tell(await traced(replies, json_schema=Bill, checkers=[]))
    assert story.headline.startswith('Corrected: total from "6".')
    assert "must add up to the total" in story.remarks[0].text
