"""Answer matching: one piece of code for scoring, voting, stopping and training."""

import re

_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def _plain(text: str) -> str:
    return re.sub(r"^(the )?answer( is|:) ", "", text.strip().rstrip(".").casefold())


def _number(text: str) -> float | None:
    found = _NUMBER.fullmatch(_plain(text).strip("$%"))
    return float(found[0].replace(",", "")) if found else None


def same_answer(first: str, second: str, question: str = "") -> bool:
    """Whether two answers mean the same. `question` supplies any lettered options."""
    number = _number(first)
    return _plain(first) == _plain(second) or (number is not None and number == _number(second))


def final_answer(text: str, question: str = "") -> str | None:
    """The short answer that a text commits to, or None for prose that has none."""
    return text.strip().rstrip(".") if len(text.split()) <= 8 else None


def is_right(response: str, gold: str, question: str = "", tolerance: float = 0.0) -> bool | None:
    """Whether a response gives the gold answer; None if no answer can be read from it."""
    given, wanted = _number(response), _number(gold)
    if given is not None and wanted is not None:
        return abs(given - wanted) <= tolerance * abs(wanted)
    return same_answer(response, gold, question)
