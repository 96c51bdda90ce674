"""Reads JSONL, JSON, CSV, TSV and Parquet files as records with lower-case column names."""

import csv
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from sherlock_infer.errors import InputError, SetupError

_ALIASES = {"images": "image", "answers": "answer", "options": "choices"}
_HEADER_WITHIN = 50
_LONGEST_FIELD = 2**31 - 1  # Images are stored as base64.


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `line 7`, for messages."""
    fields: dict[str, Any]
    problem: str | None = None


def read_records(path: Path) -> Iterator[Record]:
    """A damaged record is yielded with its problem. A file that cannot be read at all raises."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        yield from _parquet(path)
    elif suffix in (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt"):
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                yield from _json(file, path) if "json" in suffix else _delimited(file, path)
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    else:
        raise InputError(f"{path}: the name must end in .jsonl, .json, .csv, .tsv or .parquet.")


def _column(name: object) -> str:
    plain = "_".join(str(name).lower().split())
    return _ALIASES.get(plain, plain)


def _record(place: str, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(place, {}, "it is not a JSON object")
    return Record(place, {_column(name): cell for name, cell in value.items()})


def _json(file: TextIO, path: Path) -> Iterator[Record]:
    """One object a line, or one array of them."""
    lines = ((number, line) for number, line in enumerate(file, start=1) if line.strip())
    for count, (number, line) in enumerate(lines):
        if count == 0 and line.lstrip().startswith("["):
            yield from _json_array(line + file.read(), path)
        else:
            try:
                yield _record(f"line {number}", json.loads(line))
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too large")
                yield Record(f"line {number}", {}, f"it is not one JSON object ({cause})")


def _json_array(text: str, path: Path) -> list[Record]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    return [_record(f"item {number}", value) for number, value in enumerate(values, start=1)]


def _delimited(file: TextIO, path: Path) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_FIELD)
    header_line, separator, columns = _find_header(file, path)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first_line = header_line + reader.line_num + 1
        place = f"line {first_line}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if header_line + reader.line_num > first_line:  # It has swallowed other rows.
                raise InputError(f"{path}, {place}: a quote is never closed.") from error
            yield Record(place, {}, 'a quote is out of place (write " as "" in a quoted cell)')
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            problem = f"it has more cells than the header (quote any cell that holds {separator!r})"
            yield Record(place, {}, problem)
        elif any(cell.strip() for cell in cells) and not _repeats_header(cells, columns):
            yield Record(place, dict(zip(columns, cells, strict=False)))


def _repeats_header(cells: list[str], columns: list[str]) -> bool:
    return all(
        len(cell) < 200 and _column(cell) == name
        for cell, name in zip(cells, columns, strict=False)
    ) and len(cells) >= len(columns)


def _find_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line with a `question` cell, and that shows the separator too."""
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), start=1):
        for separator in separators:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [_column(cell) for cell in cells]
            if "question" in columns:
                name, count = Counter(filter(None, columns)).most_common(1)[0]
                if count > 1:
                    raise InputError(f"{path} has {count} columns that mean `{name}`.")
                return number, separator, columns
    raise InputError(f"{path} has no header row with a `question` column.")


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
