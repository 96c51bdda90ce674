import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.schemas.accepting import accept
from sherlock_infer.schemas.pointers import ABSENT, leaves, value_at, with_value
from sherlock_infer.schemas.questions import FieldQuestion, field_questions
from sherlock_infer.schemas.reading import fields_in, json_within, parsed, spans

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8)
KEYS = st.text('a/~0": ', max_size=3)
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@seeded
@given(JSON, st.sampled_from([None, 2]))
def test_each_field_is_found_in_the_text_and_replaced_alone(value, indent):
    text = json.dumps(value := {"root": value}, indent=indent)
    assert {at: json.loads(text[a:b]) for at, (a, b) in spans(text).items()} == fields_in(text)
    for pointer, leaf in leaves(value):
        assert value_at(value, pointer) == leaf
        assert dict(leaves(with_value(value, pointer, "new"))) == fields_in(text) | {pointer: "new"}


@seeded
@given(JSON)
def test_the_checker_agrees_with_another_validator(value):
    item = {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]}
    schema = {"properties": {"a": item}, "additionalProperties": False, "items": item}
    fits = Draft202012Validator(schema).is_valid(value)
    assert fits == (not schema_findings(json.dumps(value), schema))


@pytest.mark.parametrize("text", ["NaN", "[1e999]", '"\\ud800"', "[" * 100_000, "{'a': 1}", ""])
def test_what_is_not_json(text):
    assert parsed(json_within(text)) is ABSENT


def test_two_values_are_no_answer():
    assert parsed(json_within('Either {"a": 1} or {"a": 2}.')) is ABSENT


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 4} for n in range(15)}
    | {"15": {}},
}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (nested(100), "nested over 64"),
        (nested(900), "cannot be used"),
        ({"enum": list(range(50_000))}, "limit is 100,000"),
        (DOUBLING, "over 20,000 parts"),
        ({"$ref": "#"}, "nothing but itself"),
        ({"anyOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"$ref": "#"}}}, "nothing but itself"),
        ({"items": {"$ref": "other.json"}}, "Nothing is ever fetched"),
        ({"properties": {"enum": {"$ref": "#/nowhere"}}}, "not a pointer into"),
        ({"type": "text"}, "not a JSON schema"),
        ({"company": "string"}, "anything would fit"),
        ({"pattern": "("}, "not a JSON schema"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_is_refused_with_the_reason(schema, cause):
    with pytest.raises(ValueError, match=cause):
        accept(schema)


def test_a_recursive_schema_is_accepted_and_asked_whole():
    tree = {"properties": {"name": {"type": "string"}, "parts": {"items": {"$ref": "#"}}}}
    assert field_questions(accept(tree)) == []


def test_a_field_is_read_in_its_schemas_own_dialect():
    total = {"$id": "#/properties/total", "type": "number", "minimum": 0, "exclusiveMinimum": True}
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"total": total}}
    (field,) = field_questions(accept(schema))
    assert (field.fits(1), field.fits(0)) == (True, False)


def test_a_finding_names_the_value_inside_an_optional_object():
    address = {"type": "object", "properties": {"zip": {"type": "string"}}}
    schema = {"properties": {"to": {"anyOf": [address, {"type": "null"}]}}}
    assert [each.field for each in schema_findings('{"to": {"zip": 5}}', schema)] == ["/to/zip"]


@pytest.mark.parametrize(
    ("schema", "reply", "value"),
    [
        ({"type": "number"}, " RM 1,234.50.", 1234.5),
        ({"type": "number"}, "1.234,50 €", 1234.5),
        ({"type": "number"}, "-3.5", -3.5),
        ({"type": "integer"}, "There are three.", 3),
        ({"type": "string"}, ': "02134".', "02134"),
        ({"type": "string"}, "17-06-2018 14:07:29.", "17-06-2018"),
        ({"type": "string", "format": "date"}, "5 March 2024.", "2024-03-05"),
        ({"type": "string", "format": "date"}, "19/05/16", "2016-05-19"),
        ({"enum": ["$", "€"]}, "€", "€"),
        ({"enum": ["A+", "A-"]}, "a-.", "A-"),
        ({"type": "number"}, "(5.00)", -5),
        ({"type": "number"}, "RM 5.00-", -5),
        ({"type": "number"}, "\u22125.00", -5),
        ({"type": ["integer", "string"]}, "INV-1042", "INV-1042"),
        ({"type": ["number", "null"]}, "not printed, but the total is 16.75", None),
        ({"type": ["string", "null"]}, "The date is not found.", None),
        ({"type": "string"}, "The date is Monday.", "Monday"),
        ({"type": "boolean"}, "No, it is not.", False),
        ({"enum": ["cash", "credit_card"]}, "Credit card.", "credit_card"),
        ({"enum": ["none", "some", None]}, "None.", "none"),
        ({"type": ["string", "null"]}, "not shown.", None),
    ],
)
def test_a_plain_answer_becomes_a_value(schema, reply, value):
    assert FieldQuestion("/date", schema, True).value_of(reply) == value


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        ({"type": "number"}, "12 or 13"),
        ({"type": "integer"}, "2.5"),
        ({"type": ["number", "string"]}, "16.75, with 1.20 tax"),
        ({"type": "string"}, "not mentioned in the receipt."),
        ({"type": "string", "format": "date"}, "05/03/2024"),
        ({"type": "string", "format": "date"}, "March 2024"),
        ({"enum": ["cash", "card"]}, "not cash"),
    ],
)
def test_a_doubtful_answer_is_not_guessed_at(schema, reply):
    with pytest.raises(ValueError):
        FieldQuestion("/date", schema, True).value_of(reply)
