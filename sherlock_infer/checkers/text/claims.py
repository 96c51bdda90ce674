"""Finds what an answer may quote from an image: numbers, dates, times, codes and names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from sherlock_infer.answers import final_answer, is_refusal
from sherlock_infer.answers.notation import without_markup, words
from sherlock_infer.answers.options import options_in
from sherlock_infer.answers.prose import sentences
from sherlock_infer.checkers.text import cues
from sherlock_infer.checkers.text.figures import DATE, NUMBER, TIME
from sherlock_infer.schemas.pointers import field_name
from sherlock_infer.schemas.reading import fields_in, json_within

Kind = Literal["number", "date", "time", "code", "name"]

_MOST_CLAIMS, _MOST_FIELDS, _MOST_CHARACTERS = 24, 300, 4000
_CURRENCY = r"(?:RM|Rs|US|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|CNY|MYR|SGD)"
_CODE = re.compile(
    r"(?<![A-Za-z\d.,@/-])(?:[\w.+-]{1,64}@[\w-]+\.[\w.]+\w|(?:https?://|www\.)\S+\w"  # An address.
    r"|\+?\(?\d{2,4}\)?(?:[ .-]\d{2,4}){1,3}[ .-]\d{4}(?![\d.,]\d)"  # A phone or card number.
    rf"|(?!{_CURRENCY}[ \d])[A-Z]{{1,4}}(?: \d{{1,5}}(?![\d.,:]?\d)(?: ?[A-Z]{{1,3}}\b)?){{1,2}}\b"
    rf"|(?!{_CURRENCY}\d)[A-Za-z]+[-/]?\d+(?:[/-]?[A-Za-z\d]+){{0,9}}\b(?![.,]\d)"
    r"|\d+(?:[/-][A-Za-z\d]+|[A-Z]+\d+|[A-Z]{2,}\b){1,9}|0\d+\b(?![.,]\d))"
)
_PLATE = re.compile(rf"(?!{_CURRENCY}\b)(?=.*\d)(?=.*[A-Z]{{2}})[A-Z\d]+(?:[ -][A-Z\d]+){{0,3}}")
_QUOTED = re.compile(r"[\"\u201c]([^\"\u201c\u201d\n]{2,120})[\"\u201d]")
_CAPITALISED = re.compile(r"\b[A-Z][\w'&.-]*\w(?: (?:& )?[A-Z][\w'&.-]*)*")
_LEAD_IN = re.compile(
    r"^(?:it|the(?: \w+){1,4}?) (?:says|reads|displays|is called)(?: the (?:words?|text))?:? ", re.I
)


@dataclass(frozen=True)
class Claim:
    text: str
    kind: Kind
    is_aside: bool = False
    """It is only mentioned, like a name in a description, so it may well not be printed."""
    field: str | None = None


def claims_in(answer: str, question: str) -> list[Claim]:
    """Empty if nothing in the answer need be printed, so that the image need not be read."""
    question = without_markup(question[-_MOST_CHARACTERS:])
    if fields := fields_in(json_within(answer) if answer.startswith("```") else answer):
        of_fields = (_of_field(*each, question) for each in islice(fields.items(), _MOST_FIELDS))
        return list(dict.fromkeys(claim for claims in of_fields for claim in claims[:4]))
    if options_in(question) or cues.ASKS_FOR_COLOUR.search(question) or is_refusal(answer):
        found: list[Claim] = []
    else:
        text = without_markup(answer[:_MOST_CHARACTERS])
        short = final_answer(answer, question)
        if short is None or cues.YES_OR_NO.match(short):
            found = [claim for each in sentences(text) for claim in _of_sentence(each, question)]
        else:
            found = _of_short_answer(short, question, text)
    return list(dict.fromkeys(found))[:_MOST_CLAIMS]


def _of_short_answer(short: str, question: str, response: str) -> list[Claim]:
    short = _LEAD_IN.sub("", short)
    if cues.NEVER_PRINTED.fullmatch(short) or cues.YES_OR_NO.match(short):
        return []
    if quoted := [each for each in _QUOTED.findall(response) if each.strip(" .,") in short]:
        short = quoted[0].strip(" .,")
    asks_for_name = cues.asks_for_words(question) or cues.ASKS_FOR_NAME.search(question)
    figures, rest = _figures(short, question, response)
    lower_case = [word for word in re.findall(r"[^\W\d]{2,}", rest) if word.islower()]
    is_phrase = len(lower_case) > 1 and re.search(r" [A-Z]", rest) and not quoted
    if _PLATE.fullmatch(short) and not (DATE.search(short) or TIME.search(short)):
        return figures if NUMBER.fullmatch(short) else [Claim(short, "code")]
    if rest == short and not is_phrase:
        is_name = asks_for_name or short[:1].isupper() or not short.isascii()
        if not is_name or cues.ASKS_FOR_COUNT.search(question):
            return []
        return [Claim(name, "name") for name in re.split(r",? and |[,;] ", short) if words(name)]
    is_title = not lower_case and sum(map(len, words(rest))) > 3 and not DATE.search(short)
    if is_title and (asks_for_name or quoted):
        return [Claim(short, "name")]  # Such as "99 Speed Mart".
    return [*figures, *_names(rest if is_phrase else f" {rest}", question)]


def _of_sentence(sentence: str, question: str) -> Iterator[Claim]:
    sentence = re.sub(r"^\W*(?:step )?\d{1,2}[.):] ", "", sentence, flags=re.IGNORECASE)
    figures, rest = _figures(sentence, question, sentence, in_prose=True)
    yield from figures
    for quoted in _QUOTED.findall(sentence):
        if not set(words(question)).issuperset(words(quoted)):
            yield Claim(quoted.strip(" .,"), "name")
    yield from _names(_QUOTED.sub("", rest), question)


def _names(text: str, question: str) -> Iterator[Claim]:
    """Capitals at the very start are only the start of a sentence."""
    for name in _CAPITALISED.finditer(text):
        is_new = not set(words(question)).issuperset(words(name[0]))
        if name.start() and len(name[0]) > 3 and is_new and not cues.OPENS_SENTENCE.match(name[0]):
            yield Claim(name[0].rstrip("."), "name", is_aside=True)


def _figures(
    text: str, question: str, context: str, *, in_prose: bool = False
) -> tuple[list[Claim], str]:
    """Also returns the text without them."""
    is_worked_out = bool(cues.WORKED_OUT.search(question) or cues.WORKED_OUT.search(context))
    counts = in_prose or cues.ASKS_FOR_COUNT.search(question)
    found: list[Claim] = []
    patterns: dict[Kind, re.Pattern[str]] = {
        "date": DATE,
        "time": TIME,
        "code": _CODE,
        "number": NUMBER,
    }
    for kind, pattern in patterns.items():
        found += [Claim(each[0], kind, is_worked_out) for each in pattern.finditer(text)]
        text = pattern.sub(" ; ", text)
    has_date = any(claim.kind == "date" for claim in found)
    found = [
        claim
        for claim in found
        if not (claim.kind == "time" and has_date)  # After a date it is a detail.
        and not (
            claim.kind == "number" and (is_worked_out or (counts and cues.is_small(claim.text)))
        )
    ]
    given = set(words(question))
    new = [claim for claim in found if not given.issuperset(words(claim.text))]
    return new or ([] if in_prose else found), text


def _of_field(pointer: str, value: Any, question: str) -> list[Claim]:
    """Flags, nulls and counts are rightly not printed."""
    name, text = field_name(pointer), str(value)[:200]
    is_count = cues.NAMES_A_COUNT.search(name) and cues.is_small(text.removesuffix(".0"))
    if is_count or type(value) not in (str, int, float):
        return []
    is_aside = bool(cues.WORKED_OUT.search(question))
    found = _of_short_answer(text, name, text)
    if (
        found
        and all(each.kind == "number" for each in found)
        and len(re.findall(r"[^\W\d]{2,}", text)) > 1
    ):
        found.append(Claim(text, "name", is_aside=True))  # A house number is not the address.
    return [replace(each, field=pointer, is_aside=each.is_aside or is_aside) for each in found]
