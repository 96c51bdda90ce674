"""The value of an expression with roots, powers or π."""

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow, ast.USub: operator.neg,
}  # fmt: skip


def read_expression(phrase: str) -> Fraction | None:
    """Other arithmetic stays text: 2014-2015 and (555) 123-4567 are not sums."""
    if not re.fullmatch(r"(?=.*[√π^])[-+*\u00d7/^√π().\d ]{1,60}", phrase):
        return None
    source = re.sub(r"√([\d.]+)", r"√(\1)", re.sub(r"(?<!\d) | (?!\d)", "", phrase))
    source = re.sub(r"(?<=[\d)π])(?=[√π(])|\u00d7", "*", source)
    source = source.replace("^", "**").replace("√", "sqrt").replace("π", f"({math.pi})")
    try:
        return Fraction(f"{_value(ast.parse(source, mode='eval').body):.14g}")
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
