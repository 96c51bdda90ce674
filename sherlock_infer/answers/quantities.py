"""Numbers as people write them: separators, words, fractions, roots, scales and units."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sherlock_infer.answers.notation import folded, trimmed

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_POWERS_OF_TEN = {
    "%": -2, "percent": -2, "per cent": -2, "hundred": 2, "thousand": 3, "k": 3, "million": 6,
    "mn": 6, "billion": 9, "bn": 9, "trillion": 12,
}  # fmt: skip
_UNIT_NAMES = {
    "$": "dollar", "usd": "dollar", "us dollar": "dollar", "€": "euro", "eur": "euro",
    "£": "pound", "gbp": "pound", "lb": "pound", "°": "degree", "deg": "degree", "m": "meter",
    "cm": "centimeter", "mm": "millimeter", "km": "kilometer", "g": "gram", "kg": "kilogram",
    "l": "liter", "ml": "milliliter", "s": "second", "sec": "second", "min": "minute",
    "h": "hour", "hr": "hour", "yr": "year", "ft": "feet", "foot": "feet", "in": "inch",
    "inche": "inch",
}  # fmt: skip
_SCALE_WORDS = "|".join(re.escape(scale) for scale in _POWERS_OF_TEN if scale != "%")
_NUMBER = re.compile(
    rf"""(?<![^\W\u4e00-\u9fff])(?<![√^/])(?<!\d[.,:])
    (?P<sign>(?<![\w)%])-)?(?P<currency>[$€£¥])?(?P<late_sign>(?<=[$€£¥])-)?
    (?:
        (?:(?P<whole>\d{{1,9}})[ ])?(?P<top>\d{{1,15}}(?:\.\d{{1,9}})?)[ ]?/[ ]?
            (?P<bottom>[1-9]\d{{0,14}}(?:\.\d{{1,9}})?)
      | (?P<digits>(?:[1-9]\d{{0,2}}(?:[, ]\d{{3}}(?!\d)){{1,8}}|\d{{1,40}})(?:\.\d{{1,40}})?
            |\.\d{{1,40}}|\d{{1,9}},\d{{1,2}})
        (?:(?:e|[ ]?[\u00d7x*][ ]?10\^)(?P<exponent>[-+]?\d{{1,2}}))?
      | (?P<word>(?:{"|".join(_TENS)})(?:[- ](?:{"|".join(_SMALL[1:10])}))?|{"|".join(_SMALL)})\b
    )(?![\d√π^]|[.,:/]\d)
    (?:[ ]?(?P<scale>%|(?:{_SCALE_WORDS})\b))?""",
    re.VERBOSE | re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?:(?:about|approximately|around|roughly|exactly|in|us|\w{1,3} ?=|≈) ?)*", re.I
)
_UNIT = re.compile(r"(?:[ /.°$€£]|[^\W\dπ]|\^-?[23]){0,30}")
_NOT_UNITS = {
    "or",
    "and",
    "to",
    "over",
    "under",
    "less",
    "more",
    "plus",
    "not",
    "is",
    "are",
    "x",
    "y",
    "pi",
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow, ast.USub: operator.neg,
}  # fmt: skip


@dataclass(frozen=True)
class Quantity:
    value: Fraction
    scale: Fraction = Fraction(1)
    """1/100 for a percentage, 1,000,000 for millions."""
    unit: str = ""

    def matches(self, other: "Quantity", tolerance: float = 0, decimals: int | None = None) -> bool:
        """A unit or scale that one side leaves out is taken as understood, as on a chart's axis."""
        if self.unit and other.unit and self.unit != other.unit:
            return False
        readings = [self.value * self.scale / other.scale]
        if 1 in (self.scale, other.scale):
            readings.append(self.value)
        slack = Fraction(str(tolerance)) * abs(other.value)
        if decimals is not None:
            slack += Fraction(1, 2 * 10**decimals)
        return any(abs(reading - other.value) <= slack for reading in readings)


def numbers_in(text: str) -> Iterator[re.Match[str]]:
    return _NUMBER.finditer(text)


def read_quantity(phrase: str) -> Quantity | None:
    """The quantity that the whole phrase is, if it is one."""
    hedge = _HEDGE.match(phrase)
    phrase = phrase[hedge.end() if hedge else 0 :]
    number = _NUMBER.match(phrase)
    if number is None or not _is_unit(unit := phrase[number.end() :].strip().lower()):
        return _read_expression(phrase)
    scale = Fraction(10) ** _POWERS_OF_TEN.get((number["scale"] or "").lower(), 0)
    sign = -1 if number["sign"] or number["late_sign"] else 1
    return Quantity(sign * _magnitude(number), scale, _unit_name(number["currency"] or unit))


def _magnitude(number: re.Match[str]) -> Fraction:
    if number["word"]:
        return Fraction(
            sum(_WORDS.get(word, 0) for word in re.split("[- ]", number["word"].casefold()))
        )
    if number["top"]:
        return int(number["whole"] or 0) + Fraction(number["top"]) / Fraction(number["bottom"])
    digits = re.sub(r"[, ](?=\d{3})", "", number["digits"]).replace(",", ".")
    return Fraction(f"{digits}e{number['exponent'] or 0}")


def _is_unit(text: str) -> bool:
    return (
        bool(_UNIT.fullmatch(text))
        and len(text.split()) <= 3
        and _NOT_UNITS.isdisjoint(text.split())
    )


def _unit_name(text: str) -> str:
    name = text.replace(".", "").replace("tre", "ter")
    name = name.removesuffix("s") if len(name) > 2 else name
    return _UNIT_NAMES.get(name, name)


def _read_expression(phrase: str) -> Quantity | None:
    """Roots, powers and π. Other arithmetic stays text: 2014-2015 and 3/4/2020 are not sums."""
    if not re.fullmatch(r"(?=.*[√π^(])[-+*\u00d7/^√π().\d ]{1,60}", phrase):
        return None
    source = re.sub(r"√([\d.]+)", r"√(\1)", phrase.replace(" ", ""))
    source = re.sub(r"(?<=[\d)π])(?=[√π(])|\u00d7", "*", source)
    source = source.replace("^", "**").replace("√", "sqrt").replace("π", f"({math.pi})")
    try:
        value = _value(ast.parse(source, mode="eval").body)
        return Quantity(Fraction(f"{value:.12g}"))
    except (SyntaxError, ValueError, ArithmeticError, KeyError):
        return None


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(sign, operand):
            return float(_OPERATORS[type(sign)](_value(operand)))
        case ast.BinOp(left, sign, right):
            return float(_OPERATORS[type(sign)](_value(left), _value(right)))
        case ast.Call(ast.Name("sqrt"), [operand]):
            return math.sqrt(_value(operand))
    raise ValueError("not arithmetic")


def same_value(first: str, second: str, tolerance: float = 0, decimals: int | None = None) -> bool:
    """Whether two short phrases are one quantity, or else one text."""
    one, other = read_quantity(trimmed(first)), read_quantity(trimmed(second))
    if one and other:
        return one.matches(other, tolerance, decimals)
    return folded(first) == folded(second)
