"""Dates and times of day."""

import re
from datetime import datetime
from functools import cache
from typing import NamedTuple

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
_DAY, _YEAR, _GAP = r"\d\d?(?:st|nd|rd|th|er)?", r"[12]\d{3}", r"(?:\.? (?:of |de )?|, ?|[-/])"
TIME = re.compile(
    r"(?<![\d:.])(?P<hour>[01]?\d|2[0-3])(?=:| ?[ap]\.?m\b)(?P<rest>(?::[0-5]\d){0,2})"
    r"(?: ?(?P<half>[ap])\.?m\b\.?|(?![\w:]))",
    re.IGNORECASE,
)


class Time(NamedTuple):
    hour: int
    rest: str
    half: str
    """The "a" of a.m., the "p" of p.m., or empty where it is left out."""

    def matches(self, other: "Time") -> bool:
        alike = self.hour == other.hour and not (self.half and other.half)
        return self.rest == other.rest and (alike or self._of_day() == other._of_day())

    def _of_day(self) -> int:
        return self.hour % 12 + 12 * (self.half == "p") if self.half else self.hour


def read_time(time: re.Match[str]) -> Time:
    rest = time["rest"].removesuffix(":00").removesuffix(":00")
    hour = int(time["hour"])
    half = time["half"] or ("a" if time["hour"].startswith("0") else "")  # As on a 24-hour clock.
    return Time(hour, rest, "" if hour > 12 else half.lower())


@cache  # Built on first use, because the month names are read from disk.
def date_pattern() -> re.Pattern[str]:
    month = f"(?:{'|'.join(map(re.escape, _months()))})"
    forms = [
        rf"{_YEAR}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]{_YEAR}",
        rf"(?:{_DAY}{_GAP}{month}|{month}{_GAP}{_DAY}|{month}){_GAP}{_YEAR}",
        rf"{_DAY}{_GAP}{month}|{month}{_GAP}{_DAY}",
    ]
    return re.compile(rf"(?<![\w.])(?:{'|'.join(forms)})(?!\w|[.:]\d)", re.IGNORECASE)


def read_date(date: str) -> str:
    """Both readings, month first and day first, so that 01/02/2024 equals neither of them.

    Each reading fills a missing day or year in its own way, so March 2024 is no day in March.
    """
    from dateutil import parser  # Imported late, because most answers hold no date.

    english = re.sub(r"[^\W\d]+", _in_english, date)
    day_first = not re.match(_YEAR, date)
    try:
        first = parser.parse(english, default=datetime(4, 1, 1))
        second = parser.parse(english, default=datetime(8, 1, 2), dayfirst=day_first)
    except (ValueError, OverflowError):
        return date.casefold()
    return f"{first.date()} {second.date()}"


def _in_english(word: re.Match[str]) -> str:
    return f" {_months().get(word[0].casefold(), '')} "


@cache
def _months() -> dict[str, str]:
    from babel.dates import get_month_names

    english = get_month_names("abbreviated", locale="en")
    names = [english, {9: "Sept"}, *(get_month_names(locale=each) for each in _LANGUAGES)]
    return {name.casefold(): english[n] for each in names for n, name in each.items()}
