"""Numbers as people write them: separators, words, fractions, scales, currencies and units."""

import math
import re
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from babel.numbers import list_currencies, parse_decimal

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_POWERS_OF_TEN = {
    "hundred": 2, "thousand": 3, "k": 3, "万": 4, "million": 6, "mn": 6, "m": 6, "亿": 8,
    "billion": 9, "bn": 9, "b": 9, "trillion": 12, "t": 12, "lakh": 5, "crore": 7, "mio": 6,
}  # fmt: skip
_UNITS = (  # noqa: SIM905
    "% percent pct, usd us$ $ dollar, cad c$ $ dollar, aud a$ $ dollar, eur € euro, gbp £ pound, "
    "jpy ¥ yen, cny ¥ yuan, inr ₹ rs rupee, myr rm ringgit, ¢ cent, ° deg degree, °c celsius, "
    "°f fahrenheit, mm millimeter millimetre, cm centimeter centimetre, m meter metre, "
    "km kilometer kilometre, inch inches, ft foot feet, mi mile, mg milligram, g gram, "
    "kg kilogram, lb pound, oz ounce, ml milliliter millilitre, l liter litre, ms millisecond, "
    "s sec second, min minute, h hr hour, day, week, month, yr year, mph, km/h kph"
).split(", ")
"""The spellings of each unit. Some spellings, such as "pound", belong to several."""
_LOCALES = ("en", "de", "en_IN")
"""In order of preference, so 1,234 is a thousand and 0,125 is an eighth."""

_CODES = "|".join(sorted(list_currencies()))
_CURRENCY = rf"(?-i:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺]|R[Mm]|Rs\.?|Rp|(?=[A-Z]{{3}})(?:{_CODES}))"
_UNIT = "|".join(
    rf"(?-i:{name})" if len(name) == 1 else rf"{re.escape(name)}s?"
    for name in sorted(" ".join(_UNITS).split(), key=len, reverse=True)
)
_LETTER = r"(?-i:[^\W\u3040-\u9fff])"  # Chinese and Japanese put no space around a number.
NUMBER = re.compile(
    rf"""(?<!{_LETTER})(?<![√^/])(?<!\d[.,:])
    (?P<sign>(?<![\w)%])[-+]|minus[ ]|negative[ ])?
    (?:(?P<currency>{_CURRENCY})[ ]?(?P<late_sign>-)?)?
    (?:
        (?:(?P<whole>\d{{1,9}})[ ])?(?P<top>\d{{1,15}}(?:\.\d{{1,9}})?)[ ]?/[ ]?
            (?P<bottom>[1-9]\d{{0,14}}(?:\.\d{{1,9}})?)
      | (?P<digits>(?:[1-9]\d{{0,2}}(?:[ ']\d{{3}}(?!\d)){{1,8}}|\.?\d{{1,40}})
            (?:[.,]\d{{1,40}}){{0,9}})
        (?:(?:e|[ ]?[\u00d7x*][ ]?10\^)(?P<exponent>[-+]?\d{{1,2}}))?
      | (?P<word>(?:{"|".join(_TENS)})(?:[- ](?:{"|".join(_SMALL[1:10])}))?|{"|".join(_SMALL)})\b
    )(?![\d√π^]|[.,:/]\d)
    (?:[ ]?(?P<scale>(?:hundred|thousand|[mb]illion|trillion|[mb]n|lakh|crore|mio)\b|[万亿])
      | (?(currency)[ ]?)(?P<letter>(?(currency)[kmbt]|(?-i:[kKMB])))\b)?
    (?:[ ]?(?P<unit>(?:per[ ]cent|degrees?[ ](?:celsius|fahrenheit|[cf])|°[ ][cf]|{_UNIT})
        (?:\^-?[23]|/[a-z]{{1,4}}(?:\^2)?)?))?
    (?!{_LETTER})""",
    re.VERBOSE | re.IGNORECASE,
)


class Quantity(NamedTuple):
    value: Fraction
    unit: frozenset[str] = frozenset()
    """Every unit that its spelling could mean."""
    shorthand: Fraction | None = None
    """What else a bare number may say for it, as on a chart's axis: 14.1 for 14.1 million."""

    def matches(self, other: "Quantity", tolerance: float = 0, decimals: int | None = None) -> bool:
        """A unit that one side leaves out is no conflict."""
        if self.unit and other.unit and self.unit.isdisjoint(other.unit):
            return False
        pairs = [(self.value, other.value)]
        if self.shorthand is not None and other == Quantity(other.value):
            pairs.append((self.shorthand, other.value))
        if other.shorthand is not None and self == Quantity(self.value):
            pairs.append((self.value, other.shorthand))
        rounding = 0 if decimals is None else Fraction(1, 2 * 10**decimals)
        share = Fraction(str(tolerance))
        return any(abs(mine - theirs) <= share * abs(theirs) + rounding for mine, theirs in pairs)


def read_quantity(number: re.Match[str]) -> Quantity | None:
    """None for digits that are no amount, such as 02134 and 1.2.3."""
    if (value := _magnitude(number)) is None:
        return None
    if number["late_sign"] or number["sign"] not in (None, "+"):
        value = -value
    currency, unit = _meanings(number["currency"]), _meanings(number["unit"])
    if currency and unit:  # "$5 USD" says one thing twice, and "$5 kg" says two.
        unit = currency & unit or frozenset([f"{min(currency)} {min(unit)}"])
    scale = 10 ** _POWERS_OF_TEN.get((number["scale"] or number["letter"] or "").casefold(), 0)
    if "%" in unit:
        return Quantity(value * scale, unit, value * scale / 100)
    on_an_axis = number["scale"] and scale > 100 and not number["word"]
    return Quantity(value * scale, unit or currency, value if on_an_axis else None)


def is_unreduced(number: re.Match[str]) -> bool:
    """Such a pair is more often a score or a blood pressure than a fraction."""
    pair = [number["top"] or "", number["bottom"] or ""]
    return all(map(str.isdecimal, pair)) and math.gcd(*map(int, pair)) > 1


def _magnitude(number: re.Match[str]) -> Fraction | None:
    if word := number["word"]:
        return Fraction(sum(_WORDS.get(each, 0) for each in re.split("[- ]", word.casefold())))
    if number["top"]:
        return int(number["whole"] or 0) + Fraction(number["top"]) / Fraction(number["bottom"])
    digits = re.sub("[ ']", "", number["digits"])
    if re.match(r"0\d", digits) and not number["currency"]:
        return None
    power = Fraction(10) ** int(number["exponent"] or 0)
    for locale in _LOCALES:
        with suppress(ValueError, ArithmeticError):
            # Babel's strict check of the grouping also refuses 1234,5, which has no grouping.
            is_grouped = re.match(r"[1-9]\d{0,2}[.,]\d{2,3}[.,]|[1-9]\d{0,2},\d{3}$", digits)
            if is_grouped or not re.search("," if locale == "en" else r"\.|,.*,", digits):
                return Fraction(parse_decimal(digits, locale, strict=bool(is_grouped))) * power
    return None


def _meanings(spelling: str | None) -> frozenset[str]:
    if not spelling:
        return frozenset()
    name = re.sub(r"degrees? (\w).*", r"°\1", spelling.casefold())
    name, mark, rest = re.sub("[ .]", "", name).partition("^")
    spelt = {name, name.removesuffix("s")} if len(name) > 2 else {name}
    known = [unit.split()[0] for unit in _UNITS if spelt.intersection(unit.split())]
    return frozenset(each + mark + rest for each in known or [name])
