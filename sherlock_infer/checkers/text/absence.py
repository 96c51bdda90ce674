"""Decides whether it counts against a claim that the image does not print it."""

import re
import unicodedata
from itertools import combinations

from sherlock_infer.checkers.text import cues
from sherlock_infer.checkers.text.claims import Claim
from sherlock_infer.checkers.text.figures import DATE, NUMBER, TIME, values
from sherlock_infer.schemas.pointers import field_name

_DOCUMENT_LINES = 4
_MOST_OPERANDS = 16
"""Among more numbers than this, any misreading is some sum by chance."""
_SHAPES = (r"\d[.,]\d\d?\b", "[$€£¥]", r"\b(?!19\d\d\b|20\d\d\b)\d(?:,?\d){2}")
"""Decimals, money, and long numbers other than years."""


def is_suspect(claim: Claim, question: str, lines: list[str], has_near_miss: bool) -> bool:
    """Only if the image prints something that the claim may be a misreading of."""
    text = "\n".join(lines)
    asked = field_name(claim.field) if claim.field else question
    if claim.kind == "name":
        if has_near_miss and len(claim.text) > 5:
            return True
        if claim.is_aside or not _scripts(claim.text) <= _scripts(text) | {"LATIN"}:
            return False  # The reader may not know its script.
        in_document = len(lines) >= _DOCUMENT_LINES and cues.ASKS_FOR_NAME.search(asked)
        return bool(lines) and bool(in_document or cues.asks_for_words(asked))
    if claim.is_aside or (claim.kind == "number" and _follows_from(claim.text, text)):
        return False
    if claim.kind in ("date", "time"):
        return has_near_miss or bool((DATE if claim.kind == "date" else TIME).search(text))
    is_asked_for = cues.asks_for_words(asked) or cues.ASKS_FOR_CODE.search(asked)
    is_labelled = cues.labels(text, asked)
    is_like_others = not claim.field and any(
        re.search(shape, claim.text) and re.search(shape, text) for shape in _SHAPES
    )
    has_reason = is_asked_for or is_labelled or is_like_others
    return has_near_miss or bool(has_reason and re.search(r"[\d@]", text))


def _follows_from(number: str, text: str) -> bool:
    """Whether it is a sum or a small multiple of the few numbers that are printed."""
    printed = [min(each) for at in NUMBER.finditer(text) if (each := values(at["digits"]))]
    if len(printed) > _MOST_OPERANDS or not (claimed := NUMBER.search(number)):
        return False
    results = {one + other for one, other in combinations(printed, 2)}
    results |= {value * times for value in printed for times in range(2, 7)}
    return bool(values(claimed["digits"]) & {*results, sum(printed) if len(printed) > 1 else None})


def _scripts(text: str) -> set[str]:
    return {unicodedata.name(each, "LATIN").split()[0] for each in set(text) if each.isalpha()}
