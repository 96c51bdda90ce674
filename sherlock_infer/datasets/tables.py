"""Reads JSONL, JSON, CSV, TSV, workbooks and Parquet as records with lower-case column names."""

import csv
import itertools
import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from sherlock_infer.datasets.cells import text_of
from sherlock_infer.errors import InputError, SetupError

_ALIASES = {"images": "image", "answers": "answer", "options": "choices"}
_HEADER_WITHIN = 50
_LONGEST_FIELD = 2**31 - 1  # Images are stored as base64.
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_OF_ONE_RECORD = {"question", "conversations", "messages"}

IsColumn = Callable[[str], bool]


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `line 7`, for messages."""
    fields: dict[str, Any]
    problem: str | None = None


def read_records(path: Path, marks_header: IsColumn = lambda _: False) -> Iterator[Record]:
    """A damaged record is yielded with its problem. A file that cannot be read at all raises.

    A table's header has a `question` column, or one that `marks_header`.
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        yield from _parquet(path)
    elif suffix in _WORKBOOKS:
        yield from _workbook(path, marks_header)
    elif suffix in (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt"):
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                is_json = "json" in suffix
                yield from _json(file, path) if is_json else _delimited(file, path, marks_header)
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    else:
        raise InputError(
            f"{path}: the name must end in .jsonl, .json, .csv, .tsv, .xlsx or .parquet."
        )


def _column(name: object) -> str:
    plain = "_".join(str(name).lower().split())
    return _ALIASES.get(plain, plain)


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(place, {}, "it is not a JSON object")
    return Record(place, {_column(name): cell for name, cell in value.items()})


def _json(file: TextIO, path: Path) -> Iterator[Record]:
    """One object a line, or one JSON value that holds them."""
    first, *more = [*itertools.islice(filter(str.strip, file), 2)] or [""]
    if not more or _json_line(1, first).problem:
        file.seek(0)
        try:
            values = _listed(json.load(file), path)
            return (_record(f"item {at}", value) for at, value in enumerate(values, start=1))
        except (ValueError, RecursionError) as error:
            if first.strip() == "{" or first.lstrip().startswith("["):
                raise InputError(f"{path} is not valid JSON: {error}") from error
    file.seek(0)
    return (_json_line(at, line) for at, line in enumerate(file, start=1) if line.strip())


def _json_line(number: int, line: str) -> Record:
    try:
        return _record(f"line {number}", json.loads(line))
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large")
        return Record(f"line {number}", {}, f"it is not one JSON object ({cause})")


def _listed(value: Any, path: Path) -> list[Any]:
    """The records in an array, in a wrapper such as `{"data": [...]}`, or of a single object."""
    if not isinstance(value, dict) or _OF_ONE_RECORD & {*map(_column, value)}:
        return value if isinstance(value, list) else [value]
    lists = {
        name: each
        for name, each in value.items()
        if isinstance(each, list) and each and isinstance(each[0], dict)
    }
    asking = {k: each for k, each in lists.items() if _OF_ONE_RECORD & {*map(_column, each[0])}}
    if len(found := asking or lists) > 1:
        raise InputError(f"{path} has rows under {' and '.join(found)}. Keep one of those lists.")
    return next(iter(found.values()), [value])


def _delimited(file: TextIO, path: Path, marks_header: IsColumn) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_FIELD)
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    for number, line in enumerate(itertools.islice(file, _HEADER_WITHIN), start=1):
        for separator in separators:  # The header shows which it is.
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if columns := _header(cells, path, marks_header):
                hint = f" (quote any cell that holds {separator!r})"
                return _table(_split(file, number, separator, len(columns), path), columns, hint)
    raise _no_header(path)


def _split(
    file: TextIO, number: int, separator: str, width: int, path: Path
) -> Iterator[tuple[str, list[str] | None]]:
    """Each row's cells, or None if its quotes make no sense. `number` lines have been read."""
    taken: list[str] = []
    again: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := again.popleft() if again else next(file, ""):
            taken.append(line)
            yield line

    while True:
        place, cells = f"line {number + 1}", None
        taken.clear()
        try:
            cells = next(
                csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
            )
        except StopIteration:
            return
        except csv.Error as error:
            # Many programs never quote a cell, so one may begin with a quotation of its own.
            plain = taken[0].rstrip("\r\n").split(separator)
            if len(plain) == width and (separator == "\t" or len(taken) == 1):
                cells = list(map(_unquoted, plain))
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
            elif len(taken) > 1:  # It has swallowed other rows.
                raise InputError(f"{path}, {place}: a quote is never closed.") from error
        number += len(taken)
        yield place, cells


def _unquoted(cell: str) -> str:
    with suppress(csv.Error, ValueError):
        [[cell]] = csv.reader([cell], delimiter="\t", strict=True)
    return cell


def _workbook(path: Path, marks_header: IsColumn) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    tables = {}
    for name, rows in sheets.items():
        numbered = ((f"row {number}", cells) for number, cells in enumerate(rows, start=1))
        for _, cells in itertools.islice(numbered, _HEADER_WITHIN):
            if columns := _header(cells, path, marks_header):
                tables[name] = _table(numbered, columns)
                break
    if len(tables) > 1:
        raise InputError(f"{path} has questions on the sheets {' and '.join(tables)}. Keep one.")
    if not tables:
        raise _no_header(path)
    return tables.popitem()[1]


def _header(cells: Sequence[Any], path: Path, marks_header: IsColumn) -> list[str] | None:
    columns = [_column(cell) for cell in cells]
    if "question" not in columns and not any(map(marks_header, columns)):
        return None
    name, count = Counter(filter(None, columns)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} has {count} columns that mean `{name}`.")
    return columns


def _no_header(path: Path) -> InputError:
    return InputError(f"{path} has no header row with a `question` column.")


def _table(
    rows: Iterable[tuple[str, Sequence[Any] | None]], columns: list[str], hint: str = ""
) -> Iterator[Record]:
    for place, cells in rows:
        if cells is None:
            yield Record(place, {}, 'a quote is out of place (write " as "" in a quoted cell)')
        elif any(map(text_of, cells[len(columns) :])):
            yield Record(place, {}, f"it has more cells than the header{hint}")
        elif any(map(text_of, cells)) and not _repeats_header(cells, columns):
            yield Record(place, dict(zip(columns, cells, strict=False)))


def _repeats_header(cells: Sequence[Any], columns: list[str]) -> bool:
    return len(cells) >= len(columns) and all(
        len(str(cell)) < 200 and _column(cell) == name
        for cell, name in zip(cells, columns, strict=False)
    )


def _parquet(path: Path) -> Iterator[Record]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ModuleNotFoundError as error:
        raise SetupError("Reading Parquet needs pyarrow, which is not installed.") from error
    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=256)
        values = (value for batch in batches for value in batch.to_pylist())
        for number, value in enumerate(values, start=1):
            yield _record(f"row {number}", value)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
