"""A batch's results as a CSV for a spreadsheet. The journal beside it is the record."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import InputError
from sherlock_infer.schemas.pointers import steps_of
from sherlock_infer.storage.files import write_atomically

Cells = dict[str, str]
"""By column. A field's column is known by its pointer, and its confidence's by `?` before that."""

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FIRST, _LAST = ("id", "needs_review"), ("answer", "confidence", "outcome", "question", "error")
_NUMBER = re.compile(r"-\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?")
_FORMULA = re.compile(r"[\t\r]|[\s\ufeff\u200b]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_LONGEST_CELL = 32_000
"""Excel spills a longer one over the rows below."""


def answer_cells(trace: Trace) -> Cells:
    """With no threshold to go by, only a disputed answer is marked."""
    is_disputed = True if trace.outcome == "disputed" else None
    cells = {
        "id": trace.id,
        "needs_review": is_disputed if trace.needs_review is None else trace.needs_review,
        "answer": trace.answer,
        "confidence": _rounded(trace.confidence),
        "outcome": trace.outcome,
        "question": trace.question,
    }
    for pointer, field in (trace.fields or {}).items():
        if pointer and field.value not in ([], {}):
            cells |= {pointer: field.value, f"?{pointer}": _rounded(field.confidence)}
    return {column: safe_cell(value) for column, value in cells.items()}


def failure_cells(row_id: str, error: str) -> Cells:
    return {"id": safe_cell(row_id), "needs_review": safe_cell(True), "error": safe_cell(error)}


def write_sheet(path: Path, rows: Sequence[Cells]) -> None:
    pointers = _in_tree_order(column for row in rows for column in row if column[0] == "/")
    columns = [*_FIRST, *(mark + each for each in pointers for mark in ("", "?")), *_LAST]
    writer = csv.writer(text := io.StringIO(), delimiter=SEPARATORS[path.suffix.lower()])
    writer.writerow(map(_heading, columns))
    writer.writerows([row.get(column, "") for column in columns] for row in rows)
    write_atomically(path, "\ufeff" + text.getvalue())  # Excel takes that as the mark of UTF-8.


def check_sheet(path: Path, written: Iterable[Cells]) -> None:
    """Refuses a file with any cell that is not from these rows, such as a reviewer's correction."""
    if not (path.exists() and path.stat().st_size):
        return
    ours = {frozenset((_heading(k), cell) for k, cell in row.items() if cell) for row in written}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file, delimiter=SEPARATORS[path.suffix.lower()])
        try:
            is_ours = {*_FIRST, *_LAST} <= {*(reader.fieldnames or ())} and all(
                None not in row and frozenset(each for each in row.items() if each[1]) in ours
                for row in reader
            )
        except csv.Error:
            is_ours = False
    if not is_ours:
        raise InputError(
            f"{path} is not a table that `batch` wrote, or has been edited since. "
            "Name another output, or move this one away."
        )


def _heading(column: str) -> str:
    if column[0] == "?":
        return f"{_heading(column[1:])}_confidence"
    name = column.removeprefix("/")
    is_taken = name in (*_FIRST, *_LAST, "") or name.endswith("_confidence")
    return safe_cell(column if is_taken else name)


def _in_tree_order(pointers: Iterable[str]) -> list[str]:
    """A list's third item follows its second, though only a late row may have one."""
    ranks: dict[tuple[str, ...], int] = {}

    def place(pointer: str) -> list[int]:
        steps = tuple(steps_of(pointer))
        return [ranks.setdefault(steps[: end + 1], len(ranks)) for end in range(len(steps))]

    return sorted(dict.fromkeys(pointers), key=place)


def _rounded(confidence: float | None) -> float | None:
    return None if confidence is None else round(confidence, 4)


def safe_cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    text = _CONTROL.sub("\ufffd", text).encode(errors="replace").decode()
    text = text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "\u2026"
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
