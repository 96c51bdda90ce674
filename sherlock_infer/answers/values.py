"""Splits a short answer into all that it commits to, and compares two of them part by part."""

import json
import re
from decimal import Decimal
from functools import lru_cache

from sherlock_infer.answers.dates import TIME, Time, date_pattern, read_date, read_time
from sherlock_infer.answers.expressions import read_expression
from sherlock_infer.answers.notation import trimmed
from sherlock_infer.answers.quantities import NUMBER, Quantity, is_unreduced, read_quantity

Part = Quantity | Time | str

LONGEST_PHRASE = 400
_LONGEST_JSON = 50_000
_TOKEN = re.compile(r"\d\w*(?:[.,:/]\d+)*|\w+(?:\.\d+)*|\S")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^(?i:(?:about|approximately|around|roughly|exactly) |[a-z]\w{0,2} ?= ?|≈ ?)+", ""),
        (r"^(?i:the|an?) (?=[^\W\d]{2})|^[Ii]n (?=\d)", ""),
        (r"^\(([$€£¥]?\d+[.,]\d{2,3}(?:[.,]\d+)*|[$€£¥]\d+)\)$", r"-\1"),  # A loss, in accounts.
        (r"(?<=\(\d),|,(?=-?\d\))", ", "),  # A point, not a decimal comma.
        (r"(?<=[^\W\d]{2})-(?=[^\W\d]{2})", " "),
        (r"\(([^\W\d][^()\d+=-]*)\)", r" \1 "),
        (r"(?<=[\d%]) to (?=\W?\d)", "-"),
        (r"(?<=-\d\d)T(?=\d\d:)| at (?=\d\d?:\d)", " "),
        (r"(?<!\d)['\"]", ""),  # After a digit they are feet and inches.
    ]
]
_SEPARATORS = {",", ";", ":", ".", "&", "and", "\u3001"}
_CARD_OR_PHONE = re.compile(r"\(?\d{3,4}\)?(?:[ -]\d{3,4}){2,}")
_ABOUT_LABELS = re.compile(r"(?i)\b(?:version|release|firmware|section|clause|code|id)\b")
_ABOUT_FRACTIONS = re.compile(r"(?i)\b(?:fraction|probability|ratio|calculate|compute)\b")
_COUNTED = re.compile(
    r" (?:[^\W\dπ]|[/°]|\^-?[23]){1,20}(?: [a-z]{2,20}){0,2}|[\u3040-\u9fff]{1,3}"
)
_NOT_COUNTED = re.compile(
    r"(?i)\b(?:or|and|to|over|under|above|below|less|fewer|more|plus|minus|not|is|are|[xy]|pi|ago"
    r"|bce?|dozen|squared|cubed|factorial|half|halves|thirds?|quarters?|fourths?|fifths?|tenths?)\b"
)


def same_value(
    first: str, second: str, question: str = "", tolerance: float = 0, decimals: int | None = None
) -> bool:
    def same(one: Part, other: Part) -> bool:
        if isinstance(one, Quantity) and isinstance(other, Quantity):
            return one.matches(other, tolerance, decimals)
        if isinstance(one, Time) and isinstance(other, Time):
            return one.matches(other)
        return one == other

    ones, others = parts(first, question), parts(second, question)
    unknowns = {found[1] for each in (first, second) if (found := re.match(r"(\w) ?=", each))}
    if not ones or not others or len(unknowns) > 1:
        return first == second
    return len(ones) == len(others) and all(map(same, ones, others))


def is_quantity(phrase: str) -> bool:
    return [type(part) for part in parts(phrase, "fraction")] == [Quantity]


@lru_cache(maxsize=1024)  # A vote compares each sample with every other.
def parts(phrase: str, question: str = "") -> tuple[Part, ...]:
    """Its amounts, times, and the text between them. Only spelling is dropped."""
    if len(phrase) > LONGEST_PHRASE:
        return (phrase,)
    phrase = " ".join(trimmed(phrase).split())
    if re.fullmatch(r"\S+@\S+|(?:https?://|www\.)\S+", phrase):
        return (phrase.casefold(),)  # Every dot of an address counts.
    for pattern, replacement in _REWRITES:
        phrase = pattern.sub(replacement, phrase)
    if _CARD_OR_PHONE.fullmatch(phrase):
        phrase = re.sub("[ ()-]", "", phrase)
    if (value := read_expression(phrase)) is not None:
        return (Quantity(value),)
    found: list[Part] = []
    start = 0
    while token := _TOKEN.search(phrase, start):
        part, start = _next_part(token, question)
        if isinstance(part, str) and found and isinstance(found[-1], str):
            found[-1] += part  # Family Mart is FamilyMart.
        elif part:
            found.append(part)
    return tuple(found)


def _next_part(token: re.Match[str], question: str) -> tuple[Part, int]:
    """The part that starts at the token, and where it ends."""
    phrase, start = token.string, token.start()
    if re.search(r"\d", phrase) and (date := date_pattern().match(phrase, start)):
        return f"<{read_date(date[0])}>", date.end()
    if time := TIME.match(phrase, start):
        return read_time(time), time.end()
    number = NUMBER.match(phrase, start)
    if number and not _is_label(number, question) and (quantity := read_quantity(number)):
        noun = phrase[number.end() :]
        if not _COUNTED.fullmatch(noun) or _NOT_COUNTED.search(noun):
            return quantity, number.end()
        noun = _cased(noun.strip())
        noun = noun.removesuffix("s") if len(noun) > 2 else noun
        units = frozenset(f"{unit} {noun}" for unit in quantity.unit or [""])
        return quantity._replace(unit=units), len(phrase)
    text = _cased(token[0])
    if text[0].isdigit():
        return f"<{text}>", token.end()  # Marked off, so that 01 2 is not 012.
    return "" if text in _SEPARATORS else text, token.end()


def _cased(word: str) -> str:
    return word if re.fullmatch("m[A-Z][a-z]?|[KMGT]b(?:ps)?", word) else word.casefold()  # mW, Mb


def _is_label(number: re.Match[str], question: str) -> bool:
    """Whether the way its digits are written matters: version 3.10, Python 3.10, 120/80."""
    if re.fullmatch(r"\d+\.\d*0", number[0]):
        before = number.string[: number.start()]
        return bool(re.search(r"[^\W\d] $", before) or _ABOUT_LABELS.search(f"{question} {before}"))
    return is_unreduced(number) and not _ABOUT_FRACTIONS.search(question)


def read_json(text: str) -> object:
    """An object or array, in a form whose `==` is JSON's: 9 is 9.0, and true is not 1."""

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)

    if not text.startswith(("{", "[")) or len(text) > _LONGEST_JSON:
        return None
    try:
        return json.loads(text, parse_int=number, parse_float=number)
    except (ValueError, ArithmeticError, RecursionError):
        return None
