"""Splits a schema into fields that can be asked one at a time, and reads their plain answers."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from sherlock_infer.answers import is_refusal
from sherlock_infer.answers.dates import TIME, date_pattern, read_date
from sherlock_infer.answers.notation import without_markup, words
from sherlock_infer.answers.quantities import NUMBER, read_quantity
from sherlock_infer.schemas.accepting import Schema, referred, validator
from sherlock_infer.schemas.pointers import ABSENT, field_name, pointer_to

MOST_QUESTIONS = 40
_NO_VALUE = re.compile(
    r"(?i)(?:n/?a|none|null|nothing|unknown|unanswerable|missing|absent)\W*$"
    r"|(?:(?:it|the [\w ]{1,60}?) (?:is|are|was) )?not (?:\w+ly )?(?:shown|given|provided|visible"
    r"|available|present|mentioned|specified|listed|stated|found|applicable|printed|on th)"
    r"|there(?: is|'s| are) no\b|no [\w ]{1,40} (?:shown|mentioned|listed|given|visible|found)\b"
)
_LOSS = re.compile(r"\(([^()\d]{0,4}\d[\d.,]*)\)|([^()\d-]{0,4}\d[\d.,]*) ?-")
"""A negative amount, as accounts and tills print it."""
_SHORT_YEAR = re.compile(r"\b\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ]\d\d\b")
_ACROSS_FIELDS = {"anyOf", "oneOf", "allOf", "if", "enum", "const"}


@dataclass(frozen=True)
class FieldQuestion:
    pointer: str
    schema: Schema
    is_required: bool

    @property
    def name(self) -> str:
        name = field_name(self.pointer)
        return f"{name} date" if self._is_date and "date" not in name else name

    @property
    def types(self) -> set[str]:
        named = [each.get("type", []) for each in self._alternatives]
        return {name for each in named for name in ([each] if isinstance(each, str) else each)}

    @property
    def choices(self) -> list[Any]:
        listed = [c for each in self._alternatives for c in each.get("enum", []) if c is not None]
        return listed + [each["const"] for each in self._alternatives if "const" in each]

    @property
    def is_plain(self) -> bool:
        """It can be answered in words. A list or an object must be written as JSON."""
        return self.types.isdisjoint({"array", "object"})

    @property
    def may_be_missing(self) -> bool:
        return not self.is_required or self.fits(None)

    def fits(self, value: Any) -> bool:
        return validator(self.schema).is_valid(value)

    def value_of(self, reply: str) -> Any:
        """`ABSENT` leaves the field out. Raises `ValueError` if no value in the reply fits."""
        text = re.sub(rf"(?i)^\s*the {re.escape(self.name)} (?:is|are|was)\b", "", reply)
        text = re.sub(r"(?s)^[\s:]*[\"“]?(.*?)\.?[\"”]?\.?\s*$", r"\1", text)
        named = self._choice_named(text)
        if not named and says_nothing(text):
            if self.may_be_missing:
                return None if self.fits(None) else ABSENT
            if " " in text:  # "N/A" may be printed, but "not shown" is no value.
                raise ValueError(reply)
        for value in (*named, *self._readings(text)) if text else ():
            if self.fits(value):
                return value
        raise ValueError(reply)

    def narrowed_by(self, reply: str) -> Schema:
        """The schema to ask with next. For a date such as 05/03/2024, only its two readings."""
        days = _days_in(reply) if self._is_date else []
        return {"enum": days} if days else self.schema

    @property
    def _is_date(self) -> bool:
        return any(each.get("format") == "date" for each in self._alternatives)

    @property
    def _alternatives(self) -> list[Schema]:
        parts = [self.schema, *self.schema.get("anyOf", []), *self.schema.get("oneOf", [])]
        return [part for part in parts if isinstance(part, dict)]

    def _choice_named(self, text: str) -> list[Any]:
        """The one that it spells, as exactly as is needed to tell `A+` from `A-`."""
        spellings: list[Callable[[str], object]] = [str, str.casefold, words]
        for spelt in spellings:
            found = [
                each for each in self.choices if spelt(str(each)) == spelt(text) and spelt(text)
            ]
            if len(found) == 1:
                return found
        return []

    def _readings(self, text: str) -> Iterator[Any]:
        said = f" {' '.join(words(text))} "
        if "boolean" in self.types and (word := re.match(r" (?:(yes|true)|no|false) ", said)):
            yield bool(word[1])
        within = [
            c for c in self.choices if words(str(c)) and f" {' '.join(words(str(c)))} " in said
        ]
        if len(within) == 1 and " not " not in said:
            yield within[0]
        if "number" in self.types or ("integer" in self.types and "string" not in self.types):
            yield from _amount_in(text, whole="number" not in self.types)
            return  # A Decimal's schema allows text too, but only for its digits.
        if "integer" in self.types and re.fullmatch(r"[1-9]\d{0,17}", text):
            yield int(text)
        is_a_day = self.name.split()[-1:] == ["date"] or self.name.startswith("date of")
        if is_a_day and (time := TIME.search(text)) and time.start():  # Its time is not asked for.
            text = text[: time.start()].rstrip(" ,").removesuffix(" at")
        yield text
        if self._is_date and len(days := _days_in(text)) == 1:
            yield days[0]


def says_nothing(value: str) -> bool:
    """Whether it stands for no value at all, like "not shown"."""
    return bool(_NO_VALUE.match(value.strip())) or is_refusal(value)


def _amount_in(text: str, *, whole: bool) -> Iterator[float]:
    text = without_markup(text)
    numbers = list(NUMBER.finditer(text))
    if len(numbers) == 1 and (quantity := read_quantity(numbers[0])):
        value = -abs(quantity.value) if _LOSS.fullmatch(text) else quantity.value
        yield int(value) if whole and value.denominator == 1 else float(value)


def _days_in(text: str) -> list[str]:
    """In ISO form: what the one date in a text may mean, the day first and the month first."""
    dates = date_pattern().findall(text) or _SHORT_YEAR.findall(text)
    readings = read_date(dates[0]).split()[::-1] if len(dates) == 1 else []
    is_whole = all(re.fullmatch(r"[12]\d{3}-\d\d-\d\d", each) for each in readings)
    has_day = len(re.findall(r"\d+", "".join(dates))) > 1
    return list(dict.fromkeys(readings)) if is_whole and has_day else []


def field_questions(schema: Schema) -> list[FieldQuestion]:
    """Empty if the schema must be answered whole: it is no plain object, recursive or too wide."""
    with suppress(RecursionError):
        found = list(islice(_questions(_inlined(schema, schema, ()), "", True), MOST_QUESTIONS + 1))
        if len(found) <= MOST_QUESTIONS and all(each.name for each in found):
            dialect = {key: schema[key] for key in schema.keys() & {"$schema"}}
            return [replace(each, schema=dialect | each.schema) for each in found]
    return []


def fixed_values(schema: Any) -> Iterator[Any]:
    """Whatever an `enum` or `const` names. Such a value need not be printed."""
    if isinstance(schema, dict):
        yield from schema["enum"] if isinstance(schema.get("enum"), list) else ()
        yield from [schema["const"]] if "const" in schema else ()
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from fixed_values(part)


def _questions(part: Any, pointer: str, is_required: bool) -> Iterator[FieldQuestion]:
    part = part if isinstance(part, dict) else {} if part else {"not": {}}
    is_open = part.get("type", "object") == "object" and _ACROSS_FIELDS.isdisjoint(part)
    if not (part.get("properties") and is_open and is_required):
        yield FieldQuestion(pointer, part, is_required)
        return
    for name, inner in part["properties"].items():
        yield from _questions(inner, pointer + pointer_to([name]), name in part.get("required", ()))


def _inlined(part: Any, root: Schema, entered: tuple[str, ...]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, root, entered) for each in part]
    if not isinstance(part, dict):
        return part
    target = referred(part, root)
    dropped = ("$defs", "definitions") if part is root else () if target is ABSENT else ("$ref",)
    own = {
        key: _inlined(item, root, entered)
        for key, item in part.items()
        if key not in (*dropped, "$id")
    }
    if target is ABSENT:
        return own
    if part["$ref"] in entered:
        raise RecursionError
    own.pop("$ref", None)
    return (
        _inlined(target, root, (*entered, part["$ref"])) | own
        if isinstance(target, dict)
        else target
    )
