"""The schema for some pages of a document, which may hold only a part of the answer."""

from typing import Any

from sherlock_infer.schemas.accepting import Schema, referred

_OF_THE_WHOLE = {"minItems", "contains", "minContains", "minProperties", "dependentRequired"}
_OF_THE_WHOLE |= {"dependentSchemas", "if", "then", "else"}


def has_parts(schema: Schema) -> bool:
    """False for the schema of a single value, such as a number."""
    kinds = schema.get("type", "object")
    is_composite = {"object", "array"} & {*([kinds] if isinstance(kinds, str) else kinds)}
    return bool(is_composite) and not {"enum", "const"} & {*schema}


def for_some_pages(schema: Schema, *, keeps_keys: bool) -> Schema:
    """A value may be null and a list short. A list's items stay whole, and a class's rules go.

    `keeps_keys` is for constrained decoding, where a model would stop at the first chance.
    """

    def relaxed(part: Any, entered: tuple[str, ...]) -> Any:
        if not isinstance(part, dict) or part.get("$ref") in entered:
            return part
        if isinstance(target := referred(part, schema), dict):
            beside = {key: item for key, item in part.items() if key != "$ref"}
            return relaxed(target | beside, (*entered, part["$ref"]))
        kept = {key: item for key, item in part.items() if key not in _OF_THE_WHOLE}
        for key in {"anyOf", "allOf"} & {*kept}:
            kept[key] = [relaxed(each, entered) for each in kept[key]]
        if "properties" in kept:
            inner = kept["properties"].items()
            kept["properties"] = {name: _or_null(relaxed(each, entered)) for name, each in inner}
        if not keeps_keys:
            kept.pop("required", None)
        return kept

    return dict(relaxed(schema, ("#",)))


def _or_null(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    kinds = [each.get("type") for each in part.get("anyOf", [part]) if isinstance(each, dict)]
    return part if "null" in kinds else {"anyOf": [part, {"type": "null"}]}
