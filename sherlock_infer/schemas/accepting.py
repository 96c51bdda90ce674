"""Accepts a JSON schema or a Pydantic class, and refuses one that no validator should be given."""

from collections.abc import Iterator
from typing import Any, NoReturn
from urllib.parse import unquote

import jsonschema_rs
import orjson
from pydantic import BaseModel, PydanticUserError

from sherlock_infer.schemas.pointers import ABSENT, children, value_at

Schema = dict[str, Any]

MOST_BYTES, MOST_DEPTH, MOST_PARTS = 100_000, 64, 20_000
_DESCENDING = {"properties", "patternProperties", "additionalProperties", "items", "prefixItems"}
_NAMING = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NOTES = {"$schema", "$id", "$comment", "title", "description"}
_RULES = {
    "type",
    "$ref",
    "enum",
    "const",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "required",
    "pattern",
}
_RULES |= {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", *_DESCENDING}
_DATA = {"const", "enum", "default", "examples"}


class ClassSchema(Schema):
    """A Pydantic class's schema, with the class, whose validators an answer must pass too."""

    model: type[BaseModel]


def accept(source: Schema | type[BaseModel]) -> Schema:
    """Raises `ValueError`, with the reason."""
    if isinstance(source, type):
        try:
            schema = ClassSchema(source.model_json_schema())
        except PydanticUserError as error:
            raise ValueError(f"the class has no JSON schema: {error.message}") from None
        schema.model = source
        return accept(schema)
    try:
        size = len(orjson.dumps(source))
    except orjson.JSONEncodeError as error:
        raise ValueError(f"the schema cannot be used: {error}") from None
    if size > MOST_BYTES:
        raise ValueError(f"the schema has {size:,} bytes, and the limit is {MOST_BYTES:,}")
    if source.keys() - _NOTES and not source.keys() & _RULES:
        raise ValueError(
            'this is not a JSON schema, since anything would fit it. Write one like {"type": '
            '"object", "properties": {"total": {"type": "number"}}, "required": ["total"]}'
        )
    for count, _ in enumerate(_parts(source, source, {"": 0}, 0, 0)):
        if count > MOST_PARTS:
            raise ValueError(
                f"the schema has over {MOST_PARTS:,} parts, with each $ref written out"
            )
    try:
        validator(source)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"this is not a JSON schema: {str(error).splitlines()[0][:200]}") from None
    return source


def validator(schema: Schema, formats: bool = True) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(dict(schema), validate_formats=formats, retriever=_refuse)


def referred(part: Schema, root: Schema) -> Any:
    """What a part's `$ref` points to, or `ABSENT`."""
    address = part.get("$ref")
    is_pointer = isinstance(address, str) and (address == "#" or address.startswith("#/"))
    return value_at(root, unquote(part["$ref"][1:])) if is_pointer else ABSENT


def _parts(
    part: Any, root: Schema, entered: dict[str, int], level: int, depth: int
) -> Iterator[None]:
    """One step for each part, since a few nested `$ref`s can stand for billions.

    `level` counts steps into the answer, and `entered` has the level of each `$ref` on the way.
    """
    if depth > MOST_DEPTH:
        raise ValueError(f"the schema is nested over {MOST_DEPTH} deep")
    yield
    for key, item in children(part).items():
        if key in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(item, str):
            if (target := referred(part, root)) is ABSENT:
                raise ValueError(
                    f"the {key} {item[:100]!r} is not a pointer into this schema, such as "
                    "#/$defs/Item. Nothing is ever fetched"
                )
            if entered.get(item[1:]) == level:
                raise ValueError(f"the $ref {item[:100]!r} refers to nothing but itself")
            if item[1:] not in entered:
                yield from _parts(target, root, entered | {item[1:]: level}, level, depth + 1)
        elif key not in _DATA:
            inside = level + (key in _DESCENDING or key in ("$defs", "definitions"))
            for each in children(item).values() if key in _NAMING else [item]:
                if isinstance(each, dict | list):
                    yield from _parts(each, root, entered, inside, depth + 1)


def _refuse(uri: str) -> NoReturn:
    raise ValueError("nothing is ever fetched")
