"""Finds what an answer quotes from an image: numbers, dates, codes and names."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from sherlock_infer.answers import final_answer, is_refusal
from sherlock_infer.answers.notation import without_markup, words
from sherlock_infer.answers.options import options_in
from sherlock_infer.answers.prose import sentences

_MOST_CLAIMS, _MOST_CHARACTERS = 24, 4000
_LARGEST_COUNT = 20
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]{{0,6}}\.?"
DATE = re.compile(
    rf"(?<![\d/-])(?:\d{{1,4}}([/.-])\d{{1,2}}\1(?:\d{{4}}|\d{{1,2}})"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[ /-]?(?:of )?{_MONTH},?[ /-]?(?:\d{{4}}|\d\d(?![:\d]))"
    rf"|\b{_MONTH} ?\d{{1,2}}(?:st|nd|rd|th)?, ?\d{{4}})",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[A-Za-z]{0,3}?(\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d+)?)")
_WITH_DIGITS = re.compile(r"(?<![\w.,:/-])(?:[A-Za-z]+[-/]?)?\d+(?:[.,:/-]?[A-Za-z\d]+)*")
_WITH_UNIT = re.compile(r"([\d.,]+)(?:[a-z]{1,3}|[KMB])")
_QUOTED = re.compile(r"[\"\u201c]([^\"\u201c\u201d\n]{2,80})[\"\u201d]")
_CAPITALISED = re.compile(r"\b[A-Z][\w'&.-]*[\w](?: (?:& )?[A-Z][\w'&.-]*)*")
_COLOUR = (
    "red|orange|yellow|green|blue|purple|violet|pink|brown|black|white|gr[ae]y|beige|gold|silver"
    "|navy|teal|cyan|magenta|maroon|tan|cream"
)
_NEVER_PRINTED = re.compile(
    rf"(?:yes|no|true|false)\b.*|(?:(?:light|dark|and|{_COLOUR})\W*)+", re.IGNORECASE | re.DOTALL
)
_ASKS_FOR_COLOUR = re.compile(r"\b(?:what|which)(?:'s| is| are)?(?: the)? colou?rs?\b", re.I)
_ASKS_FOR_COUNT = re.compile(r"\bhow many\b|\bnumber of\b|\bcount\b", re.IGNORECASE)
_ASKS_FOR_TEXT = re.compile(
    r"\b(?:names?d?|called|title|heading|brand|company|author|address|written|printed|says?|"
    r"reads?|spell\w*|text|word|label|sign|code|plate)\b",
    re.IGNORECASE,
)
_WORKED_OUT = re.compile(
    r"\b(?:sum|add(?:ed|ing|s)?|plus|minus|subtract\w*|deduct\w*|differences?|gap|average|mean|"
    r"median|ratio|product of|multipl\w+|divid\w+|times|twice|half|combined|(?:al)?together|"
    r"in all|in total|calculat\w+|comput\w+|solve|convert\w*|estimate\w*|approximately|roughly|"
    r"(?:about|around) \W?\d|(?:increase|decrease|change)d? (?:by|from|between)|by how|would|"
    r"how (?:many|much) (?:\w+ )?(?:more|less|fewer|\w+er than))\b|\d ?[+*=\u00d7] ?\W?\d",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Claim:
    text: str
    kind: Literal["number", "date", "code", "name"]
    is_quotation: bool = True
    """If not, it may rightly be absent, like a count or the name of a thing in a photo."""
    field: str | None = None


def claims_in(answer: str, question: str) -> list[Claim]:
    """Empty if nothing in the answer need be printed, so that the image need not be read."""
    question = without_markup(question[-_MOST_CHARACTERS:])
    if leaves := _json_leaves(answer):
        found = [
            replace(claim, field=pointer)
            for pointer, value in leaves
            for claim in _of_short_answer(value[:200], " ".join(words(pointer)))
        ]
        return found[:_MOST_CLAIMS]
    if options_in(question) or _ASKS_FOR_COLOUR.search(question) or is_refusal(answer):
        return []
    text = without_markup(answer[:_MOST_CHARACTERS])
    short = final_answer(answer, question)
    if short is not None:
        found = _of_short_answer(short, question, text)
    else:
        found = [claim for each in sentences(text) for claim in _of_sentence(each, question)]
    return list(dict.fromkeys(found))[:_MOST_CLAIMS]


def _of_short_answer(short: str, question: str, response: str = "") -> list[Claim]:
    if _NEVER_PRINTED.fullmatch(short):
        return []
    is_worked_out = bool(_WORKED_OUT.search(response))
    figures = _figures(short, question, is_worked_out)
    letters = words(_WITH_DIGITS.sub(" ", DATE.sub(" ", short)))
    asks_for_text = bool(_ASKS_FOR_TEXT.search(question))
    if not any(character.isdigit() for character in short):
        is_name = asks_for_text or short[:1].isupper() or not short.isascii()
        is_count = _ASKS_FOR_COUNT.search(question)
        names = re.split(r",? and |[,;] ", short) if letters and is_name and not is_count else []
        return [Claim(name, "name", asks_for_text) for name in names if words(name)]
    is_title = all(word[:1].isupper() or not word[:1].isalpha() for word in short.split())
    if asks_for_text and is_title and sum(map(len, letters)) > 3 and not DATE.search(short):
        return [Claim(short, "name")]  # Such as "99 Speed Mart".
    return figures


def _of_sentence(sentence: str, question: str) -> Iterator[Claim]:
    sentence = re.sub(r"^\W*(?:step )?\d{1,2}[.):] ", "", sentence, flags=re.IGNORECASE)
    for figure in _figures(sentence, question, bool(_WORKED_OUT.search(sentence))):
        if not _is_small(figure.text):  # In prose, such a number is mostly a count.
            yield figure
    asked = set(words(question))
    for quoted in _QUOTED.finditer(sentence):
        if not asked.issuperset(words(quoted[1])):
            yield Claim(quoted[1].strip(" .,"), "name")
    for name in _CAPITALISED.finditer(_QUOTED.sub("", DATE.sub("", sentence))):
        if name.start() and len(name[0]) > 3 and not asked.issuperset(words(name[0])):
            yield Claim(name[0], "name", is_quotation=False)


def _figures(text: str, question: str, is_worked_out: bool) -> list[Claim]:
    is_worked_out = is_worked_out or bool(_WORKED_OUT.search(question))
    dates = [Claim(date[0], "date", not is_worked_out) for date in DATE.finditer(text)]
    given = set(_WITH_DIGITS.findall(question))
    tokens = _WITH_DIGITS.findall(DATE.sub(" ", text))
    figures = []
    for token in [token for token in tokens if token not in given] or tokens[: not dates]:
        measure = _WITH_UNIT.fullmatch(token)
        token = measure[1] if measure else token
        number = _NUMBER.fullmatch(token)
        if number is None or (token[0].isalpha() and number[1].isdigit()):
            # A time after a date is a detail, and the date is the answer.
            if not (dates and ":" in token):
                figures.append(Claim(token, "code", not is_worked_out))
        elif not is_worked_out and not (_ASKS_FOR_COUNT.search(question) and _is_small(number[1])):
            figures.append(Claim(number[1], "number", not _is_small(number[1])))
    return dates + figures


def _is_small(number: str) -> bool:
    return number.isdecimal() and len(number) < 3 and int(number) <= _LARGEST_COUNT


def _json_leaves(answer: str) -> list[tuple[str, str]]:
    def leaves(value: Any, pointer: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                step = str(key).replace("~", "~0").replace("/", "~1")
                yield from leaves(item, f"{pointer}/{step}")
        elif isinstance(value, str):
            yield pointer, value

    text = answer.strip().removeprefix("```json").strip("`\n ")
    if not text.startswith(("{", "[")) or len(text) > 16 * _MOST_CHARACTERS:
        return []
    try:
        found = list(leaves(json.loads(text, parse_float=str, parse_int=str), ""))
    except (ValueError, RecursionError):
        return []
    return found[: 4 * _MOST_CLAIMS] or [("", "")]
