"""From a file's records to rows, VLMEvalKit's conventions included."""

import json
import re
import string
from pathlib import Path
from typing import Any

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.datasets.cells import items_of, text_of
from sherlock_infer.datasets.images import PICTURE_SUFFIXES, images_of, is_image_column
from sherlock_infer.datasets.recordings import QUESTIONS, recorded, recording_at
from sherlock_infer.datasets.rows import Row
from sherlock_infer.datasets.tables import Record, read_records
from sherlock_infer.errors import InputError
from sherlock_infer.schemas.accepting import Schema

_OWN_COLUMNS = {"question", "image", "answer", "category", "choices", "hint", "draft"}


def read_rows(path: Path | str, question: str = "") -> list[Row]:
    """Every row of the file. One that cannot be asked has a `problem`, and an id of its own.

    `question` is for the rows that have none.
    """
    path = Path(path)
    if folder := recording_at(path):
        path, records = folder / QUESTIONS, list(recorded(folder))
    else:
        records = list(read_records(path, is_image_column) if question else read_records(path))
    images = {text_of(each.fields.get("index")): each.fields.get("image") for each in records}
    is_numbered = not any(_own_id(record) for record in records)
    rows: dict[str, Row] = {}
    for number, record in enumerate(records, start=1):
        row_id = str(number) if is_numbered else _own_id(record) or record.place
        try:
            if row_id in rows:
                row_id, taken = record.place, row_id
                raise InputError(f"its id, {taken!r}, is already taken")
            rows[row_id] = _row(row_id, record, question, images, path)
        except InputError as error:
            rows[row_id] = Row(row_id, "", problem=f"{path.name}, {record.place}: {error}.")
    if all(row.problem for row in rows.values()):
        first = next((row.problem for row in rows.values()), f"{path} has no rows.")
        raise InputError(f"There is no question to ask. {first}")
    return list(rows.values())


def _own_id(record: Record) -> str:
    return text_of(record.fields.get("id")) or text_of(record.fields.get("index"))


def _row(row_id: str, record: Record, question: str, shared: dict[str, Any], path: Path) -> Row:
    fields = record.fields
    if record.problem or not (question := text_of(fields.get("question")) or question):
        raise InputError(record.problem or "it has no `question`")
    if isinstance(fields.get("question"), dict | list):
        raise InputError("its `question` is not text. Write one JSON object for each row")
    answer, images = fields.get("answer"), images_of(fields, shared, path)
    if not (images or text_of(fields.get("question"))):
        raise InputError("it has no `question` and no `image`")
    has_pages = any(not (isinstance(e, Path) and e.suffix in PICTURE_SUFFIXES) for e in images)
    pages = ",".join(map(text_of, items_of(fields.get("pages")) or [fields.get("pages")]))
    return Row(
        id=row_id,
        question=question,
        images=images,
        answer="<OR>".join(map(text_of, answer)) if isinstance(answer, list) else text_of(answer),
        category=text_of(fields.get("category")),
        choices=_choices(fields),
        hint=text_of(fields.get("hint")),
        draft=text_of(fields.get("draft")) or None,
        pages=pages if pages and has_pages else None,
        json_schema=_schema(fields.get("json_schema")),
        extra={name: text_of(cell) for name, cell in fields.items() if name not in _OWN_COLUMNS},
    )


def _schema(cell: object) -> Schema | None:
    try:
        schema = json.loads(cell) if isinstance(cell, str) and cell.strip() else cell or None
        return Strategy(json_schema=schema).json_schema
    except (ValueError, RecursionError) as error:
        raise InputError("its `json_schema` is not a JSON schema that can be used") from error


def _choices(fields: dict[str, Any]) -> dict[str, str]:
    cell = fields.get("choices")
    if isinstance(cell, dict):
        by_letter = {text_of(letter).upper(): option for letter, option in cell.items()}
        if sorted(by_letter) != list(string.ascii_uppercase[: len(by_letter)]):
            raise InputError("the keys of its `choices` are not A, B, C and so on")
        cell = [by_letter[letter] for letter in sorted(by_letter)]
    if text := text_of(cell):
        options = items_of(cell)
        if options is None:
            separator = next((each for each in ("\n", "|", ";", ", ") if each in text), ",")
            options = text.split(separator)
        options = [text_of(option) for option in options]
    else:
        options = _lettered_cells(fields)
    if len(options) > len(string.ascii_uppercase):
        raise InputError("it has more `choices` than there are letters")
    # An empty one is skipped. The others keep their letters, which the answer refers to.
    choices = {c: each for c, each in zip(string.ascii_uppercase, options, strict=False) if each}
    if len(choices) < 2:
        return {}
    labels = {c: re.match(rf"\({c}\) ?|{c}[.):] ", option) for c, option in choices.items()}
    if all(labels.values()):
        return {c: choices[c][label.end() :] for c, label in labels.items() if label}
    return choices


def _lettered_cells(fields: dict[str, Any]) -> list[str]:
    """Of the columns A, B and so on. After a gap of two, a column such as `n` is no option."""
    present = "".join(letter if letter in fields else " " for letter in string.ascii_lowercase)
    return [text_of(fields.get(letter)) for letter in present.partition("  ")[0]]
