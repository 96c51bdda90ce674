"""Numbers, times and dates as values, so that one written in another format is still found."""

import re
from decimal import Decimal

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
DATE = re.compile(
    rf"(?<![\d/-])(?:\d{{1,4}}([/.-])\d{{1,2}}\1(?:\d{{4}}|\d{{1,2}})"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[ /-]?(?:of )?{_MONTH},?[ /-]?(?:\d{{4}}|\d\d(?![:\d]))"
    rf"|\b{_MONTH} ?\d{{1,2}}(?:st|nd|rd|th)?, ?\d{{4}}|\d{{4}}年\d\d?月\d\d?日)",
    re.IGNORECASE,
)
TIME = re.compile(
    r"(?<![\d.,:])([0-2]?\d)(?::([0-5]\d)(?::[0-5]\d)?|(?= ?[ap]\.?m\b))(?!\d)(?: ?([ap])\.?m\b)?",
    re.IGNORECASE,
)
_SCALES = {"k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "B": 9, "bn": 9, "billion": 9}
NUMBER = re.compile(
    r"(?P<sign>(?<![\w)-])-)?(?P<currency>[$€£¥] ?)?(?<![\d.,])"
    r"(?P<digits>(?:\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+))"
    rf"(?: ?(?P<unit>%|(?:{'|'.join(_SCALES)}|[mk]?g|m?l|[mck]?m)\b))?"
)
_LOSS = re.compile(r"\([^()\d]{0,4}(\d[\d.,]*)\)|(\d[\d,]*[.,]\d\d) ?-(?! ?\w)")
"""A negative amount, as accounts and tills print it."""


def has_number(text: str, claim: str) -> bool:
    """A sign or a unit that conflicts makes it another number. One that is left out does not."""
    wanted = NUMBER.search(claim)
    text = re.sub(r"(?<=\d)([.,]) (?=\d\d\b)", r"\1", re.sub(r"(?<=[^\W\d])\.", " ", text))
    # Two columns may look like one number with a space in it.
    found = [*NUMBER.finditer(text), *NUMBER.finditer(re.sub(r"(?<=\d) (?=\d)", "; ", text))]
    found += NUMBER.finditer(" ; ".join(f"-{''.join(each)}" for each in _LOSS.findall(text)))
    return wanted is not None and any(_is_same_number(wanted, each) for each in found)


def values(digits: str) -> set[Decimal]:
    """What it may mean, with a decimal point or a decimal comma."""
    meanings = set()
    for group, point in (",.", ".,"):
        whole, _, fraction = re.sub("[ ']", "", digits[:60]).partition(point)
        grouped = rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}"
        if re.fullmatch(grouped, whole) and (fraction.isdecimal() or not fraction):
            meanings.add(Decimal(f"0{whole.replace(group, '')}.{fraction}"))
    return meanings


def has_time(text: str, claim: str) -> bool:
    def minutes(time: re.Match[str]) -> set[int]:
        hour, half = int(time[1]), (time[3] or "").lower()
        hours = {hour % 12 + 12 * (half == "p")} if half else {hour, hour + 12 * (0 < hour < 12)}
        return {60 * each + int(time[2] or 0) for each in hours}

    wanted = TIME.search(claim)
    return wanted is not None and any(minutes(wanted) & minutes(at) for at in TIME.finditer(text))


def has_date(text: str, claim: str) -> bool:
    wanted = _readings(claim)
    for date in DATE.finditer(text):
        printed = _readings(date[0])
        # Where both are ambiguous, they are in the same order or they differ.
        if wanted[0] == printed[0] or (1 in (len(wanted), len(printed)) and {*wanted} & {*printed}):
            return True
    return False


def _is_same_number(one: re.Match[str], other: re.Match[str]) -> bool:
    def amounts(number: re.Match[str]) -> set[Decimal]:
        power = _SCALES.get(number["unit"], -2 if number["unit"] == "%" else 0)
        return {value.scaleb(power) for value in values(number["digits"])}

    kinds = [
        "money" if each["currency"] else None if each["unit"] in _SCALES else each["unit"]
        for each in (one, other)
    ]
    if bool(one["sign"]) != bool(other["sign"]) or (all(kinds) and kinds[0] != kinds[1]):
        return False
    is_left_out = not (one["unit"] and other["unit"])
    same_digits = values(one["digits"]) & values(other["digits"])
    return bool(amounts(one) & amounts(other) or (is_left_out and same_digits))


def _readings(date: str) -> list[tuple[int, int, int]]:
    """Year of the century, month and day."""
    digits = re.findall(r"\d+", date)
    parts = [int(part) % 100 for part in digits]
    for month, name in enumerate(_MONTHS, start=1):
        if name in date.casefold():
            return [(parts[-1], month, parts[0])]
    first, second, third = parts
    if len(digits[0]) == 4:
        return [(first, second, third)]
    return [(third, second, first), (third, first, second)]
