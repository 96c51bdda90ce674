import json

import pytest
from pydantic import BaseModel, Field, model_validator

from sherlock_infer import Question, SchemaMismatch, Strategy
from sherlock_infer.core import events
from sherlock_infer.evaluation import Row, evaluate
from sherlock_infer.evaluation.calibration.confidence import Result
from sherlock_infer.method.confidence import confidence
from sherlock_infer.profiles import load_profile
from sherlock_infer.schemas.accepting import validator
from sherlock_infer.schemas.partial import for_some_pages
from tests.fakes import Reply, ScriptedEngine, scripted
from tests.media.documents import pdf
from tests.method.test_pages import pages_of

INVOICE = pdf(
    "Company\tHarbour Supplies\nRope\t18.40\nShackle\t6.50\nCarried forward\t24.90",
    "Shackle\t6.50\nAnchor\t100.00\nTotal\t131.40",
    "Terms of sale\nLate fee\t25.00",
)


class Item(BaseModel):
    name: str
    price: float


class Bill(BaseModel):
    company: str
    items: list[Item] = Field(min_length=3)
    total: float


class CheckedBill(Bill):
    @model_validator(mode="after")
    def adds_up(self):
        if round(sum(each.price for each in self.items) - self.total, 2):
            raise ValueError("the items do not add up to the total")
        return self


def bill(company, total, **prices):
    items = [{"name": name, "price": price} for name, price in prices.items()]
    return json.dumps({"company": company, "items": items, "total": total})


FIRST = bill("Harbour Supplies", None, Rope=18.4, Shackle=6.5)
SECOND = bill(None, 131.4, Shackle=6.5, Anchor=100)
NOTHING = bill(None, None)
WHOLE = json.loads(FIRST) | {"total": 131.4}
WHOLE["items"] += json.loads(SECOND)["items"]


def reading(*replies, **profile):
    """A page's reply may be a function of the prompt's text."""

    def reply(prompt):
        own = replies[pages_of(prompt)[0] - 1]
        return Reply(own(prompt.turns[-1].text) if callable(own) else own, logprob=-0.1)

    return scripted(ScriptedEngine(reply), max_images=1, max_edge=64, **profile)


@pytest.mark.parametrize("mode", ["direct", "auto", "correct", "vote"])
@pytest.mark.parametrize(
    "last",
    [NOTHING, "{}", "There is no invoice on this page.", bill("Acme Ltd", 25, Widget=9.99)],
    ids=["nulls", "empty", "words", "invented"],
)
async def test_fields_come_from_their_pages_and_lists_are_joined(mode, last):
    sherlock = reading(FIRST, SECOND, last)
    trace = await sherlock.ask(INVOICE, "Read it.", json_schema=CheckedBill, mode=mode, samples=2)
    assert json.loads(trace.answer) == WHOLE
    assert (trace.attempts[trace.chosen].kind, trace.fields["/total"].value) == ("merged", 131.4)
    assert trace.usage.prompt_tokens == 10 * len(sherlock.generator.engine.calls)
    if mode in ("auto", "correct"):
        pages = {at: {r.image for r in each.regions} for at, each in trace.fields.items()}
        assert [pages[at] for at in ("/company", "/items/3/name", "/total")] == [{0}, {1}, {1}]
        assert trace.outcome == "supported"


async def test_json_merges_with_no_schema_too():
    trace = await reading(FIRST, f"```json\n{SECOND}\n```", "N/A").ask(INVOICE, "As JSON?")
    assert json.loads(trace.answer) == WHOLE


async def test_confidence_and_review_are_those_of_the_merged_fields():
    calibrated = {"auto": load_profile("smolvlm-500m").auto, "review_below": 0.99}
    trace = await reading(FIRST, SECOND, NOTHING, **calibrated).ask(INVOICE, "?", json_schema=Bill)
    assert 0 < trace.confidence < min(each.confidence for each in trace.fields.values())
    assert trace.needs_review


async def test_calibration_sees_the_signals_that_gave_each_confidence(tmp_path):
    policy = load_profile("smolvlm-500m").auto
    sherlock = reading(FIRST, SECOND, bill("Acme Ltd", 25), auto=policy)
    rows = [Row("1", "Read it.", (INVOICE,), json.dumps(WHOLE))]
    run = await evaluate(sherlock, rows, {"auto": Strategy(json_schema=Bill)}, tmp_path)
    outcome, weights = run.outcomes["auto"]["1"], policy.field_confidence or policy.confidence
    refitted = [
        confidence(weights, seen) for seen, _ in Result.stored(outcome, by_field=True).parts
    ]
    assert refitted == [each.confidence for each in outcome.trace.fields.values()]


async def test_a_rule_picks_among_the_pages_values_without_a_call():
    pages = pdf("Rope 10.00\nOar 20.00\nTotal 30.00", "Company Keel Ltd\nSail 5.00\nTotal 35.00")
    replies = bill(None, 30, Rope=10, Oar=20), bill("Keel Ltd", 35, Sail=5)
    trace = await reading(*replies).ask(pages, "Read it.", json_schema=Bill)
    assert trace.fields["/total"].outcome == trace.outcome == "disputed"
    trace = await (sherlock := reading(*replies)).ask(pages, "Read it.", json_schema=CheckedBill)
    total = trace.fields["/total"]
    assert (total.value, total.first_value, total.outcome) == (35, 30, "corrected")
    assert len(sherlock.generator.engine.calls) == 2


async def test_a_rule_takes_a_total_out_of_the_items():
    second = bill(None, 131.4, Shackle=6.5, Anchor=100, Total=131.4)
    trace = await reading(FIRST, second, NOTHING).ask(INVOICE, "Read it.", json_schema=CheckedBill)
    assert (json.loads(trace.answer), trace.outcome) == (WHOLE, "corrected")


def adds_up(answer):
    found = json.loads(answer)
    is_right = round(sum(each["price"] for each in found["items"]) - found["total"], 2) == 0
    return is_right or "the items do not add up to the total"


@pytest.mark.parametrize(
    "rule", [{"json_schema": CheckedBill}, {"json_schema": Bill, "checkers": ["text", adds_up]}]
)
async def test_a_rule_about_the_whole_sends_a_page_back(rule):
    def second(prompt):
        return SECOND if "do not add up" in prompt else bill(None, 131.4, Anchor=100)

    trace = await reading(FIRST, second, NOTHING).ask(INVOICE, "Read it.", **rule)
    assert (json.loads(trace.answer), trace.outcome) == (WHOLE, "corrected")
    assert [each.is_rejected for each in trace.attempts if each.images is None] == [True, False]
    assert trace.fields["/company"].outcome == "supported"


async def test_the_events_of_a_repair_match_the_trace():
    def second(prompt):
        return SECOND if "/total" in prompt else bill(None, None, Shackle=6.5, Anchor=100)

    sherlock = reading(FIRST, second, NOTHING)
    question = Question("Read it.", await sherlock.media.load_all([INVOICE]))
    *told, end = [each async for each in sherlock.stream(question, Strategy(json_schema=Bill))]
    assert json.loads(end.result.answer) == WHOLE
    assert [(each.kind, each.images) for each in end.result.attempts[3:]] == [
        ("merged", None),
        ("correction", [1]),
        ("merged", None),
    ]
    for index, attempt in enumerate(end.result.attempts):
        own = [each for each in told if each.index == index]
        assert [each.kind for each in own if isinstance(each, events.AttemptStarted)] == [
            attempt.kind
        ]
        assert [each.finding for each in own if isinstance(each, events.Found)] == attempt.findings


async def test_what_cannot_be_made_to_fit_is_an_error_and_a_users_objection_a_dispute():
    replies = FIRST, bill(None, 131.4, Anchor=100), NOTHING
    with pytest.raises(SchemaMismatch, match="do not add up"):
        await reading(*replies).ask(INVOICE, "Read it.", json_schema=CheckedBill)
    with pytest.raises(SchemaMismatch, match="at page 3"):
        await reading(FIRST, SECOND, '{"total": ').ask(INVOICE, "Read it.", json_schema=Bill)
    trace = await reading(*replies).ask(INVOICE, "Read it.", json_schema=Bill, checkers=[adds_up])
    assert trace.outcome == "disputed"


async def test_a_draft_is_compared_with_the_merged_answer():
    draft, sherlock = json.dumps(WHOLE | {"total": 24.9}), reading(FIRST, SECOND, NOTHING)
    trace = await sherlock.ask(INVOICE, "Read it.", json_schema=Bill, draft=draft, mode="direct")
    assert (trace.answer, sherlock.generator.engine.calls) == (draft, [])
    trace = await sherlock.ask(INVOICE, "Read it.", json_schema=Bill, draft=draft)
    assert (json.loads(trace.answer), trace.attempts[0].kind) == (WHOLE, "draft")
    assert (trace.fields["/total"].first_value, trace.outcome) == (24.9, "corrected")
    assert trace.fields["/company"].outcome == "supported"


async def test_a_small_model_is_asked_for_each_field_on_each_page():
    def page(company, total):
        return lambda prompt: company if "company" in prompt.rpartition("Read")[2] else total

    fields = {"company": {"type": "string"}, "total": {"type": "number"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    replies = page("Harbour Supplies", "24.90"), page("Anchor", "131.40"), page("Acme", "25.00")
    trace = await reading(*replies, asks_by_field=True).ask(INVOICE, "Read it.", json_schema=schema)
    assert json.loads(trace.answer) == {"company": "Harbour Supplies", "total": 131.4}


async def test_a_flag_an_optional_key_a_bare_list_and_a_bare_number():
    fields = {"signed": {"type": "boolean"}, "note": {"type": "string"}}
    replies = [json.dumps({"signed": each, "note": None}) for each in (False, True, False)]
    trace = await reading(*replies).ask(INVOICE, "?", json_schema={"properties": fields})
    assert trace.answer == '{"signed": true}'
    replies = '["Rope", "Shackle"]', '["Shackle", "Anchor"]', "[]"
    trace = await reading(*replies).ask(INVOICE, "Goods?", json_schema={"type": "array"})
    assert trace.answer == '["Rope", "Shackle", "Anchor"]'
    trace = await reading("7", "131.40", "9").ask(INVOICE, "Total?", json_schema={"type": "number"})
    assert trace.answer == "131.40"


def test_a_parts_schema_keeps_items_whole_and_survives_recursion():
    class Node(BaseModel):
        bill: Bill
        parent: "Node | None"

    fits = validator(for_some_pages(Node.model_json_schema(), keeps_keys=True)).is_valid
    assert fits({"bill": json.loads(NOTHING), "parent": None})
    assert not fits({"bill": {}, "parent": None})
    assert not fits({"bill": json.loads(bill(None, None, Rope=None)), "parent": None})


async def test_rows_stay_although_most_of_their_values_need_not_be_printed():
    rows = [{"kind": "Rent", "amount": 900.5}, {"kind": "Food", "who": "Self", "amount": 4.5}]
    replies = [json.dumps({"rows": [row]}) for row in rows]
    statement = pdf("Rent\t900.50", "Cafe\t4.50")
    trace = await reading(*replies).ask(statement, "Read it.", json_schema={"type": "object"})
    assert json.loads(trace.answer) == {"rows": rows}


async def test_a_misreading_of_the_right_page_beats_an_invention_on_another():
    sherlock = reading('{"total": 118.9}', '{"total": 999}')
    trace = await sherlock.ask(
        pdf("Total\t118.40", "Terms"), "Read it.", json_schema={"type": "object"}
    )
    assert (trace.fields["/total"].value, trace.outcome) == (118.9, "disputed")


async def test_nulls_on_every_page_become_what_the_schema_wants():
    class Order(BaseModel):
        discounts: list[Item]
        gift: Item | None

    nulls = '{"discounts": null, "gift": {"name": null, "price": null}}'
    trace = await reading(nulls, nulls, "This page is blank.").ask(
        INVOICE, "Read it.", json_schema=Order
    )
    assert json.loads(trace.answer) == {"discounts": [], "gift": None}
