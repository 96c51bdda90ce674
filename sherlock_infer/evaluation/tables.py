"""Reads JSONL, JSON, CSV, TSV and Parquet files as records with lower-case column names."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sherlock_infer.errors import InputError, SetupError

_ALIASES = {"query": "question", "images": "image", "answers": "answer", "options": "choices"}
_SEPARATORS = ",\t;|"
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
                yield from _json(file) if "json" in suffix else _delimited(file, path)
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


def _json(file: io.TextIOWrapper) -> Iterator[Record]:
    for number, line in enumerate(file, start=1):
        if line.strip():
            try:
                yield _record(f"line {number}", json.loads(line))
            except (ValueError, RecursionError) as error:
                yield Record(f"line {number}", {}, f"it is not valid JSON ({error})")


def _delimited(lines: Iterable[str], path: Path) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_FIELD)
    lines = iter(lines)
    header_line, separator, columns = _find_header(lines, path)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        place = f"line {header_line + reader.line_num}"
        if any(cell.strip() for cell in cells):
            yield Record(place, dict(zip(columns, cells, strict=False)))


def _find_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line with a `question` cell, and that shows the separator too."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [_column(cell) for cell in cells]
            if "question" in columns:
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
