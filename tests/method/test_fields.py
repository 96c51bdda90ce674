import json
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator, model_validator

from sherlock_infer import Finding, SchemaMismatch, SetupError
from sherlock_infer.profiles import load_profile
from tests.fakes import Reply, ScriptedEngine, plain_picture, reading, scripted, sectioned, verdict

PRINTED = ("ACME TOOLS LTD", "Date: 05/03/2024", "Hammer 12.50", "Nails 4.25", "Total 16.75")
CALIBRATED = load_profile("smolvlm-500m").auto


class Receipt(BaseModel):
    company: str
    total: float


class Item(BaseModel):
    name: str
    price: float


class Bill(BaseModel):
    company: str
    items: list[Item]
    total: float

    @model_validator(mode="after")
    def adds_up(self):
        if sum(item.price for item in self.items) != self.total:
            raise ValueError("the items do not add up to the total")
        return self


def receipt(company="Acme Tools Ltd", total=16.75, **more):
    return json.dumps({"company": company, "total": total, **more})


def bill(company="Acme Tools Ltd", prices=(12.5, 4.25), total=16.75):
    items = [{"name": n, "price": p} for n, p in zip(("Hammer", "Nails"), prices, strict=False)]
    return receipt(company, total, items=items)


async def extract(*replies, schema=Receipt, verifier=None, profile=None, **options):
    engine = ScriptedEngine(*replies)
    sherlock = reading(scripted(engine, verifier, **profile or {}), *PRINTED)
    return await sherlock.ask(plain_picture(), "Read it.", json_schema=schema, **options), engine


def outcomes(trace):
    return {pointer: field.outcome for pointer, field in trace.fields.items()}


async def test_each_field_has_its_outcome_confidence_and_place():
    trace, engine = await extract(Reply(receipt(), logprob=-0.1), profile={"auto": CALIBRATED})
    assert outcomes(trace) == {"/company": "supported", "/total": "supported"}
    assert [each.text for each in trace.fields["/total"].regions] == ["Total 16.75"]
    chances = [field.confidence for field in trace.fields.values()]
    assert trace.confidence == pytest.approx(chances[0] * chances[1])
    assert trace.outcome == "supported"
    assert '"total"' in engine.prompts[0]


async def test_a_repair_of_one_field_leaves_the_others():
    trace, _ = await extract(receipt(total=16.25), receipt("Hammer", 16.75))
    assert json.loads(trace.answer) == json.loads(receipt())
    assert outcomes(trace) == {"/company": "supported", "/total": "corrected"}
    assert (trace.fields["/total"].first_value, trace.outcome) == (16.25, "corrected")


async def test_of_two_doubted_fields_only_the_one_that_became_printed_changes():
    trace, _ = await extract(receipt("Acme Tolls Ltd", 16.25), receipt("Acne Tills Ltd"), rounds=1)
    assert trace.fields["/total"].value == 16.75
    assert outcomes(trace)["/total"] == "corrected"
    assert trace.fields["/company"].value != "Acne Tills Ltd"
    assert trace.attempts[trace.chosen].verdict("schema") == "yes"


@pytest.mark.parametrize(
    "wrapped", ["```json\n{}\n```", "Here it is: {} Anything else?", "<think>Hm.</think>{}"]
)
async def test_json_is_taken_out_of_what_surrounds_it(wrapped):
    trace, engine = await extract(wrapped.format(receipt()), mode="direct")
    assert (trace.answer, len(engine.calls)) == (receipt(), 1)


async def test_a_trained_model_on_an_engine_that_enforces_nothing():
    engine = ScriptedEngine(sectioned("Acme, 16.75"), sectioned(receipt()))
    sherlock = scripted(engine, sections=True, trained_to_correct=True)
    trace = await sherlock.ask(None, "Read it.", json_schema=Receipt, rounds=1)
    assert (trace.answer, trace.outcome) == (receipt(), "corrected")
    assert "not JSON" in engine.prompts[1]


@pytest.mark.parametrize("mode", ["direct", "auto", "correct", "verify", "vote"])
@pytest.mark.parametrize(
    "reply",
    ["No idea.", receipt(total="lots"), '{"company": "A", "total": NaN}', Reply("{", "length")],
)
async def test_a_reply_that_never_fits_is_an_error(mode, reply):
    with pytest.raises(SchemaMismatch, match="no answer that fits") as caught:
        await extract(reply, mode=mode, checkers=[])
    assert caught.value.text


async def test_the_schema_drives_corrections_past_the_policys_one_round():
    replies = ("Sure!", '{"company": "Acme Tools Ltd"}', receipt("Other"))
    trace, engine = await extract(*replies, profile={"auto": CALIBRATED})
    assert trace.answer == receipt()
    assert "/total does not fit the schema: it is missing" in engine.prompts[2]


async def test_a_validator_across_fields_takes_only_the_change_that_it_needs():
    trace, engine = await extract(bill(total=12.5), bill("Hammer"), schema=Bill)
    assert Bill.model_validate_json(trace.answer) == Bill.model_validate_json(bill())
    assert "do not add up" in engine.prompts[1]
    assert [at for at, said in outcomes(trace).items() if said != "supported"] == ["/total"]
    assert trace.outcome == outcomes(trace)["/total"] == "corrected"


async def test_a_missing_item_is_added():
    trace, _ = await extract(bill(prices=[12.5]), bill(), schema=Bill)
    assert trace.fields["/items/1/price"].outcome == "corrected"


async def test_a_field_validator_may_object_to_the_case_alone():
    class Loud(Receipt):
        @field_validator("company")
        @classmethod
        def is_upper(cls, name):
            assert name.isupper(), "write it in capitals"
            return name

    trace, _ = await extract(receipt(), receipt("ACME TOOLS LTD", 4.25), schema=Loud)
    assert trace.answer == receipt("ACME TOOLS LTD")
    assert outcomes(trace) == {"/company": "corrected", "/total": "supported"}


async def test_a_validator_that_crashes_is_named():
    class Broken(Receipt):
        @model_validator(mode="after")
        def divide(self):
            return 1 / 0

    with pytest.raises(SetupError, match="Broken raised ZeroDivisionError"):
        await extract(receipt(), schema=Broken)


@pytest.mark.parametrize("names_it", [True, False])
async def test_a_users_checker_repairs_a_field(names_it):
    def is_largest(answer):
        if json.loads(answer)["total"] < 16:
            return Finding(verdict="no", note="Too small.", field="/total" if names_it else None)
        return True

    replies = receipt(total=12.5), receipt("Nails")
    trace, _ = await extract(*replies, checkers=["text", is_largest])
    assert (trace.answer, outcomes(trace)["/total"]) == (receipt(), "corrected")


async def test_a_vote_is_field_by_field():
    samples = bill("Acne", (12.5, 4.25)), bill(prices=(12.6, 4.25)), bill(total=1)
    trace, _ = await extract(*samples, schema=Bill.model_json_schema(), mode="vote", samples=3)
    assert json.loads(trace.answer) == json.loads(bill())
    assert set(outcomes(trace).values()) == {"supported"}
    assert trace.attempts[trace.chosen].kind == "merged"


async def test_a_vote_never_mixes_items_that_are_in_another_order():
    lists = [["a", "b", "c"], ["b", "a", "c"], ["b", "c", "a"], ["c", "b", "a"], ["a", "c", "b"]]
    trace, _ = await extract(*map(json.dumps, lists), schema={}, mode="vote", samples=5)
    assert json.loads(trace.answer) in lists


async def test_a_merge_that_breaks_a_validator_is_not_returned():
    samples = (
        bill(prices=(1, 2), total=3),
        bill(prices=(1, 5), total=6),
        bill(prices=(4, 2), total=6),
    )
    trace, _ = await extract(*samples, schema=Bill, mode="vote", samples=3)
    assert trace.answer in samples


async def test_verified_is_true_of_the_very_text_that_is_returned():
    verifier = ScriptedEngine(verdict("No", "The total is wrong."), verdict("Yes"))
    trace, _ = await extract(receipt(total=4.25), receipt(), verifier=verifier, mode="verify")
    assert trace.verified
    assert trace.answer in verifier.prompts[-1]


async def test_what_is_rightly_not_printed_is_kept_and_not_disputed():
    class Rich(BaseModel):
        item_count: int
        paid: bool
        date: str
        store_name: Literal["Hardware Shop", "Grocery Shop"]
        tip: float | None

    values = {"item_count": 2, "paid": True, "date": "2024-03-05", "store_name": "Hardware Shop"}
    trace, engine = await extract(json.dumps(values | {"tip": None}), schema=Rich)
    assert (json.loads(trace.answer), len(engine.calls)) == (values | {"tip": None}, 1)
    assert "disputed" not in outcomes(trace).values()
    assert trace.fields["/date"].regions


async def test_only_the_model_makes_a_field_null():
    class Phoned(Receipt):
        phone: str | None

    invented = receipt(phone="020 7946 0958")
    kept, _ = await extract(invented, schema=Phoned)
    assert (kept.fields["/phone"].value, kept.outcome) == ("020 7946 0958", "disputed")
    withdrawn, _ = await extract(invented, receipt(phone=None), schema=Phoned)
    assert (withdrawn.fields["/phone"].value, withdrawn.outcome) == (None, "corrected")


async def test_a_profile_may_ask_one_field_at_a_time():
    def answer(prompt):
        text = prompt.turns[-1].text
        if "What is the items" in text:
            return json.dumps(json.loads(bill())["items"])
        if "What is the total" in text:
            return "RM 16.75." if "Total 16.75" in text else "RM 16.25."
        return "Acme Tools Ltd."

    trace, engine = await extract(answer, schema=Bill, profile={"asks_by_field": True})
    assert Bill.model_validate_json(trace.answer) == Bill.model_validate_json(bill())
    assert outcomes(trace)["/total"] == "corrected"
    assert trace.usage.prompt_tokens == 10 * len(engine.calls)
    _, engine = await extract(bill(), schema=Bill, profile={"asks_by_field": True}, mode="direct")
    assert len(engine.calls) == 1


async def test_a_result_under_the_threshold_is_marked_for_review():
    profile = {"auto": CALIBRATED, "review_below": 0.3}
    sure, _ = await extract(Reply(receipt(), logprob=0), profile=profile)
    unscored, _ = await extract(receipt(), profile=profile)
    assert (sure.needs_review, unscored.needs_review) == (False, True)


async def test_a_field_that_is_asked_alone_takes_in_no_other():
    items = [*json.loads(bill())["items"], {"name": "TOTAL", "price": 16.75}]
    replies = ("Acme Tools Ltd, and the total is 16.75.", json.dumps(items), "16.75")
    trace, _ = await extract(*replies, schema=Bill, profile={"asks_by_field": True})
    assert Bill.model_validate_json(trace.answer) == Bill.model_validate_json(bill())


@pytest.mark.parametrize(
    ("again", "company"),
    [("Acme Toolss Ltd", "ACME TOOLS LTD"), ("Acme Tols Ltd", "Acme Tols Ltd")],
)
async def test_the_printed_spelling_is_taken_only_if_the_model_wavers(again, company):
    replies = ("Acme Tols Ltd", "16.75", again)
    trace, _ = await extract(*replies, profile={"asks_by_field": True}, rounds=1)
    assert trace.fields["/company"].value == company


async def test_an_ambiguous_date_is_put_to_the_model_as_its_two_readings():
    schema = {"properties": {"issued": {"type": "string", "format": "date"}}}
    trace, engine = await extract(
        "05/03/2024", '"2024-03-05"', schema=schema, profile={"asks_by_field": True}
    )
    assert engine.calls[1][1].json_schema == {"enum": ["2024-03-05", "2024-05-03"]}
    assert trace.fields["/issued"].outcome == "supported"


@pytest.mark.parametrize("trained", [False, True])
async def test_the_repair_of_a_draft_ends_there(trained):
    profile = {"trained_to_correct": trained}
    trace, engine = await extract(receipt("Hammer"), draft=receipt(total=16.25), profile=profile)
    assert (trace.answer, len(engine.calls)) == (receipt(), 1)


@pytest.mark.parametrize(
    ("value", "line", "outcome"),
    [
        (-5, "Discount (5.00)", "supported"),
        (-5, "Discount 5.00-", "supported"),
        (3, "Date: 05/03/2024", "unchecked"),
        ("12 rue de la paix", "Qty 12", "unchecked"),
    ],
)
async def test_what_supports_a_value(value, line, outcome):
    sherlock = reading(scripted(ScriptedEngine(json.dumps({"discount": value}))), line)
    trace = await sherlock.ask(plain_picture(), "Read it.", json_schema={"type": "object"})
    assert trace.fields["/discount"].outcome == outcome
