"""Reads JSON out of what a model wrote, and finds where in the text each value stands."""

import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from sherlock_infer.schemas.pointers import ABSENT, leaves, steps_of

MOST_FIELDS = 2000
_MOST_DEPTH = 64
_STRING = r'"(?:[^"\\]|\\.)*+"'
_KEY_OR_VALUE = re.compile(rf"{_STRING}\s*:|({_STRING}|[-+.\w]+|\[\s*\]|{{\s*}})")


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError("JSON has no such number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


@lru_cache(maxsize=64)  # Every step of the loop looks at every attempt.
def parsed(text: str) -> Any:
    """The value, or `ABSENT` if the text is not JSON. Callers share it, and never change it."""
    try:
        value = _DECODER.decode(text)
        written(value).encode()  # Half a surrogate pair could not be sent or stored.
    except (ValueError, RecursionError):
        return ABSENT
    return value


def written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=64)
def fields_in(text: str) -> dict[str, Any]:
    """The values of an object or a list, by pointer. Empty if there are too many to follow."""
    with suppress(RecursionError):
        found = dict(islice(leaves(parsed(text)), MOST_FIELDS + 1))
        if len(found) <= MOST_FIELDS and all(0 < len(steps_of(at)) <= _MOST_DEPTH for at in found):
            return found
    return {}


def json_within(text: str) -> str:
    """Without a code fence or a sentence around it. Text that holds two values is left whole."""
    text = text.strip()
    if parsed(text) is not ABSENT or (text.startswith(("{", "[")) and text.endswith(("}", "]"))):
        return text
    if len(fenced := text.split("```")) == 3:
        return re.sub(r"(?i)^json\b", "", fenced[1]).strip()
    if opening := re.search(r"[{\[]", text):
        with suppress(ValueError, RecursionError):
            end = _DECODER.raw_decode(text, opening.start())[1]
            return text if re.search(r"[{}\[\]]", text[end:]) else text[opening.start() : end]
    return text


def spans(text: str) -> dict[str, tuple[int, int]]:
    """Where each field's value starts and ends. Empty if a key is repeated."""
    pointers = fields_in(text)
    places = [each.span(1) for each in _KEY_OR_VALUE.finditer(text) if each[1]] if pointers else []
    return dict(zip(pointers, places, strict=True)) if len(places) == len(pointers) else {}
