"""Servers differ in which of OpenAI's fields they take, and say so only by refusing."""

import re
from collections.abc import Set
from typing import Any

from sherlock_infer.errors import InputError

_EXTRAS = ("logprobs", "stream_options", "seed")
"""An answer is as good without these, so they are suspected even if the refusal names none."""
_OPTIONAL = (*_EXTRAS, "top_p", "stop", "temperature")
_UNKNOWN = re.compile(r"max_completion_tokens|unsupported|unrecogni|unknown|not (supported|perm)")


def adapted(body: dict[str, Any], refused: Set[str], asked_for: Set[str]) -> dict[str, Any]:
    renamed = {"max_tokens": "max_completion_tokens"} if "max_tokens" in refused else {}
    dropped = refused - asked_for - {"max_tokens"}
    return {renamed.get(name, name): value for name, value in body.items() if name not in dropped}


def refused_field(body: dict[str, Any], refusal: InputError, asked_for: Set[str]) -> str | None:
    """A field to adapt, with which the refused request may succeed."""
    message = str(refusal).lower()
    words = set(re.findall(r"\w+", message))
    if "max_tokens" in body.keys() & words and _UNKNOWN.search(message):
        return "max_tokens"
    named = [field for field in _OPTIONAL if field in body and field in words]
    if "response_format" in body and not named:
        return None  # The schema is the likelier cause.
    suspects = named or [field for field in _EXTRAS if field in body]
    return next((field for field in suspects if field not in asked_for), None)
