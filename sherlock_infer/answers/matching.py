"""Compares answers: strictly with each other, and with more effort against a known answer."""

import re
from functools import lru_cache

from sherlock_infer.answers import prose
from sherlock_infer.answers.notation import folded, trimmed, without_markup
from sherlock_infer.answers.options import options_in, read_option
from sherlock_infer.answers.quantities import read_quantity, same_value

_READ_AT_EACH_END = 2000
"""Characters. Answers open or close a response, and this runs on the server's event loop."""
_SHORT_ANSWER_WORDS = 8
_SHORT_ANSWER_CHARACTERS = 120
_ASKS_FOR_NUMBER = re.compile(
    r"\bhow (?:many|much|old|long|far)\b|\b(?:calculate|compute)\b|\b(?:what|find)\b[^.?\n]{0,30}"
    r"\b(?:value|sum|total|number|difference|average|median|ratio|percent(?:age)?|area|length)\b",
    re.IGNORECASE,
)
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.,:\n] ?)(?:is|are|was|were|do|does|did|has|have|can|will) (?![^?]{0,300} or )"
    r"|yes or no",
    re.IGNORECASE,
)


def same_answer(first: str, second: str, question: str = "") -> bool:
    """Whether two answers mean the same. `question` supplies any lettered options."""
    if first.strip().casefold() == second.strip().casefold():
        return True
    one, other = final_answer(first, question), final_answer(second, question)
    return one is not None and other is not None and same_value(one, other)


def final_answer(text: str, question: str = "") -> str | None:
    """The short answer that a text commits to, or None for prose that has none."""
    return _final_answer(_ends(text), _ends(question))


def is_right(
    response: str, gold: str, question: str = "", tolerance: float = 0, decimals: int | None = None
) -> bool | None:
    """Whether a response gives the known answer; None if no answer can be read from it.

    A number may be off by the share `tolerance`, or equal when rounded to `decimals`.
    """
    text, asked = without_markup(_ends(response)), without_markup(_ends(question))
    gold, options = trimmed(without_markup(gold)), options_in(asked)
    if options and (letter := read_option(gold, asked, options)):
        chosen = read_option(text, asked, options)
        return None if chosen is None else folded(options[chosen]) == folded(options[letter])
    if folded(text) == folded(gold):
        return True
    if folded(gold) in ("yes", "no", "true", "false"):
        answer, gold = prose.read_yes_or_no(text, asked), prose.read_yes_or_no(gold) or gold
    elif read_quantity(gold):
        answer = prose.read_number(text, asked) or _short_answer(text, asked)
    else:
        answer = _short_answer(text, asked)
    return None if answer is None else same_value(answer, gold, tolerance, decimals)


@lru_cache(maxsize=256)  # A vote compares each sample with every other.
def _final_answer(text: str, question: str) -> str | None:
    text, question = without_markup(text), without_markup(question)
    if (options := options_in(question)) and (letter := read_option(text, question, options)):
        return letter
    if _ASKS_YES_OR_NO.search(question) and (word := prose.read_yes_or_no(text, question)):
        return word
    answer = _short_answer(text, question)
    if _ASKS_FOR_NUMBER.search(question) and not (answer and _is_bare(answer)):
        return prose.read_number(text, question) or answer
    return answer


def _short_answer(text: str, question: str) -> str | None:
    said = prose.sentences(text)
    whole = [text.strip()] if len(said) == 1 or len(text.split()) <= _SHORT_ANSWER_WORDS else []
    for phrase in [*prose.stated_answers(text)[:1], *whole]:
        answer = prose.without_echo(phrase, question)
        if (
            0 < len(answer) <= _SHORT_ANSWER_CHARACTERS
            and len(answer.split()) <= _SHORT_ANSWER_WORDS
        ):
            return answer
    return None


def _is_bare(answer: str) -> bool:
    """A quantity, or something like "March 2021" or "2 or 3", and not a sentence to search."""
    return read_quantity(answer) is not None or len(answer.split()) <= 3


def _ends(text: str) -> str:
    if len(text) <= 2 * _READ_AT_EACH_END:
        return text
    return f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
