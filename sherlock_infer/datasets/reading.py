"""From a file's records to rows, VLMEvalKit's conventions included."""

import ast
import json
import math
import re
import string
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from sherlock_infer.datasets.rows import Row
from sherlock_infer.datasets.tables import Record, read_records
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import ImageSource, local_source

_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]{65,}")
_OWN_COLUMNS = {"id", "question", "image", "answer", "category", "choices", "hint", "draft"}
_MISNAMED_IMAGE = re.compile(
    r"(image|img|picture|photo)s?(_?(url|file|name|path|\d)\w*)?|file(_?name)?"
)


def read_rows(path: Path | str) -> list[Row]:
    """Every row of the file. One that cannot be asked has a `problem`, and an id of its own."""
    path = Path(path)
    records = list(read_records(path))
    # VLMEvalKit stores a shared image once, and the other rows name its `index`.
    images = {_text(each.fields.get("index")): each.fields.get("image") for each in records}
    is_numbered = not any(_own_id(record) for record in records)
    rows: dict[str, Row] = {}
    for number, record in enumerate(records, start=1):
        row_id = str(number) if is_numbered else _own_id(record) or record.place
        try:
            if row_id in rows:
                row_id, taken = record.place, row_id
                raise InputError(f"its id, {taken!r}, is already taken")
            rows[row_id] = _row(row_id, record, images, path)
        except InputError as error:
            rows[row_id] = Row(row_id, "", problem=f"{path.name}, {record.place}: {error}.")
    if all(row.problem for row in rows.values()):
        first = next((row.problem for row in rows.values()), f"{path} has no rows.")
        raise InputError(f"There is no question to ask. {first}")
    return list(rows.values())


def _own_id(record: Record) -> str:
    return _text(record.fields.get("id")) or _text(record.fields.get("index"))


def _row(row_id: str, record: Record, shared_images: dict[str, Any], path: Path) -> Row:
    fields = record.fields
    if record.problem or not _text(fields.get("question")):
        raise InputError(record.problem or "it has no `question`")
    answer = fields.get("answer")
    return Row(
        id=row_id,
        question=_text(fields["question"]),
        images=_images(fields, shared_images, path),
        answer="<OR>".join(map(_text, answer)) if isinstance(answer, list) else _text(answer),
        category=_text(fields.get("category")),
        choices=_choices(fields),
        hint=_text(fields.get("hint")),
        draft=_text(fields.get("draft")) or None,
        extra={name: _text(cell) for name, cell in fields.items() if name not in _OWN_COLUMNS},
    )


def _images(fields: dict[str, Any], shared: dict[str, Any], path: Path) -> tuple[ImageSource, ...]:
    cell, folder = fields.get("image"), path.parent
    if isinstance(cell, str | int) and (index := _text(cell)) and index in shared:
        cell = shared[index]
    if not cell and fields.get("image_path"):
        cell, unpacked = fields["image_path"], folder / "images" / path.stem
        folder = unpacked if unpacked.is_dir() else folder
    elif "image" not in fields:
        # Answering without the picture would go unnoticed.
        for name in filter(_MISNAMED_IMAGE.fullmatch, fields):
            if fields[name]:
                raise InputError(f"it has no `image`: rename `{name}`")
    cells = _items(cell)
    return tuple(
        _image(each, folder) for each in ([cell] if cells is None else cells) if _has_content(each)
    )


def _has_content(cell: object) -> bool:
    return isinstance(cell, bytes | dict) or bool(_text(cell))


def _image(cell: object, folder: Path) -> ImageSource:
    if isinstance(cell, dict):  # As Hugging Face datasets store an image in Parquet.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return cell
    if not isinstance(cell, str):
        raise InputError("its `image` is not a path, a URL or base64")
    text = _text(cell)
    return text if _BASE64.fullmatch(text) else local_source(text.replace("\\", "/"), folder)


def _choices(fields: dict[str, Any]) -> dict[str, str]:
    cell = fields.get("choices")
    if isinstance(cell, dict):
        by_letter = {_text(letter).upper(): option for letter, option in cell.items()}
        if sorted(by_letter) != list(string.ascii_uppercase[: len(by_letter)]):
            raise InputError("the keys of its `choices` are not A, B, C and so on")
        cell = [by_letter[letter] for letter in sorted(by_letter)]
    if text := _text(cell):
        options = _items(cell)
        if options is None:
            separator = next((each for each in ("\n", "|", ";", ", ") if each in text), ",")
            options = text.split(separator)
        options = [_text(option) for option in options]
    else:
        options = list(takewhile(bool, (_text(fields.get(c)) for c in string.ascii_lowercase)))
    if len(options) > len(string.ascii_uppercase):
        raise InputError("it has more `choices` than there are letters")
    if len(options) < 2:
        return {}
    choices = dict(zip(string.ascii_uppercase, options, strict=False))
    labels = {c: re.match(rf"\({c}\) ?|{c}[.):] ", option) for c, option in choices.items()}
    if all(labels.values()):
        return {c: choices[c][label.end() :] for c, label in labels.items() if label}
    return choices


def _items(cell: object) -> list[Any] | None:
    """A list, or the JSON or Python text of one."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed := parse(cell.strip()), list):
                    return parsed
    return cell if isinstance(cell, list) else None


def _text(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    # JSON can carry half a surrogate pair, which could not be stored again.
    return str(cell).strip().replace("\r\n", "\n").encode(errors="replace").decode()
