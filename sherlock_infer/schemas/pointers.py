"""JSON pointers, such as `/items/0/price`. The empty pointer is the whole answer."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from sherlock_infer.answers.notation import words

ABSENT: Any = ...
"""Stands where a JSON value has nothing, since null is a value."""


def pointer_to(steps: Iterable[object]) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)


def steps_of(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def is_within(pointer: str, outer: str) -> bool:
    return pointer == outer or pointer.startswith(f"{outer}/")


def overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def field_name(pointer: str) -> str:
    """In words: "bill to post code" for `/billTo/post_code`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", " ".join(steps_of(pointer)))
    return " ".join(words(spaced))


def children(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def leaves(value: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """The fields of a value, in the order of its text. An empty list or object is one too."""
    if not (inside := children(value)):
        yield pointer, value
    for step, item in inside.items():
        yield from leaves(item, pointer + pointer_to([step]))


def value_at(value: Any, pointer: str) -> Any:
    for step in steps_of(pointer):
        value = children(value).get(step, ABSENT)
    return value


def with_value(whole: Any, pointer: str, value: Any) -> Any:
    """A copy with one part replaced, or removed if `value` is `ABSENT`."""
    if not pointer:
        return value
    step, inside = steps_of(pointer)[0], children(whole)
    rest = pointer[len(pointer_to([step])) :]
    inside = inside | {step: with_value(inside.get(step, ABSENT), rest, value)}
    kept = {name: item for name, item in inside.items() if item is not ABSENT}
    return list(kept.values()) if isinstance(whole, list) else kept
