"""A cell of any file, as text or as a list."""

import ast
import json
import math
from contextlib import suppress
from typing import Any


def text_of(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, ensure_ascii=False, default=lambda each: str(each)[:100])
    # JSON can carry half a surrogate pair, which could not be stored again.
    return str(cell).strip().replace("\r\n", "\n").encode(errors="replace").decode()


def items_of(cell: object) -> list[Any] | None:
    """A list, or the JSON or Python text of one."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed := parse(cell.strip()), list):
                    return parsed
    return cell if isinstance(cell, list) else None
