"""Reads a dataset's records: any file that `eval` reads, or LLaVA-CoT and ShareGPT files."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from sherlock_infer.datasets.folders import read_folder
from sherlock_infer.datasets.reading import read_rows
from sherlock_infer.datasets.recordings import recording_at
from sherlock_infer.datasets.rows import Row
from sherlock_infer.datasets.tables import read_records
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import ImageSource
from training.data.examples import Dropped, Example, Unusable
from training.data.perturbation import is_well_formed

_ASKERS, _ANSWERERS = ("human", "user"), ("gpt", "assistant")
_IMAGE_MARKER = re.compile(r"<image>\n?")
_NESTED = (".jsonl", ".ndjson", ".json", ".parquet")
_TABLES = (*_NESTED, ".csv", ".tsv", ".xlsx")
_SNIFFED = 50


@dataclass(frozen=True)
class Found:
    """An example whose images are still where the dataset has them."""

    example: Example
    sources: tuple[ImageSource, ...] = ()
    """Of a row. A conversation has only the names in `example.images`."""
    pages: str | None = None

    @property
    def is_labelled(self) -> bool:
        return bool(self.example.answer or self.example.response)


def read_examples(path: Path, question: str = "") -> Iterator[Found | Dropped]:
    """`question` is for a folder of images, and for rows that have none."""
    if path.is_dir() and not recording_at(path):
        return _folder(path, question)
    return (
        _conversations(path) if _holds_conversations(path) else map(_row, read_rows(path, question))
    )


def _folder(folder: Path, question: str) -> Iterator[Found | Dropped]:
    if question:
        yield from map(_row, read_folder(folder, question).rows)
        return
    if not (tables := sorted(x for x in folder.iterdir() if x.suffix.lower() in _TABLES)):
        raise InputError(
            f"{folder} is not a recording, and holds no file of questions. To ask one question of "
            "each image in it, name it as data.unlabelled and set data.question."
        )
    for file in tables:
        yield from (_row(replace(row, id=f"{file.name}: {row.id}")) for row in read_rows(file))


def _holds_conversations(file: Path) -> bool:
    if file.suffix.lower() not in _NESTED:
        return False
    columns = {name for record in islice(read_records(file), _SNIFFED) for name in record.fields}
    return "question" not in columns and bool(columns & {"conversations", "messages"})


def _row(row: Row) -> Found | Dropped:
    if row.problem:
        return Dropped(id=row.id, reason="unreadable record", detail=row.problem)
    if not row.images:
        return Dropped(id=row.id, reason="no image path")
    label = "response" if is_well_formed(row.answer) else "answer"
    example = Example(id=row.id, question=row.prompt, images=(), json_schema=row.json_schema)
    return Found(example.model_copy(update={label: row.answer}), row.images, row.pages)


def _conversations(file: Path) -> Iterator[Found | Dropped]:
    """Of each, the first exchange is used."""
    seen: Counter[str] = Counter()
    for record in read_records(file):
        given = record.fields.get("id")
        name = record.place if given in (None, "") else _text(str(given))
        seen[name] += 1
        if seen[name] > 1:  # Datasets that were merged from several reuse ids.
            name = f"{name} ({record.place})"
        try:
            if record.problem:
                raise Unusable("unreadable record", record.problem)
            yield Found(_example(name, record.fields))
        except Unusable as problem:
            yield problem.named(name)


def _example(name: str, fields: dict[str, Any]) -> Example:
    turns = fields.get("conversations") or fields.get("messages")
    if not isinstance(turns, list):
        raise Unusable("no list of `conversations` or `messages`")
    question = _IMAGE_MARKER.sub("", _first(turns, _ASKERS)).strip()
    response = _first(turns, _ANSWERERS).strip()
    images = fields.get("image") or []
    images = images if isinstance(images, list) else [images]
    if not question:
        raise Unusable("no question from `human` or `user`")
    if not images or not all(isinstance(image, str) for image in images):
        raise Unusable("no image path")
    if response and not is_well_formed(response):
        raise Unusable("the response is not the four sections")
    paths = tuple(_text(image).strip().replace("\\", "/") for image in images)
    return Example(id=name, question=question, images=paths, response=response)


def _first(turns: list[Any], roles: tuple[str, ...]) -> str:
    for turn in turns:
        fields = {key.lower(): turn[key] for key in turn} if isinstance(turn, dict) else {}
        text = fields.get("value") or fields.get("content")
        if str(fields.get("from") or fields.get("role")).strip().lower() in roles:
            return _text(text).replace("\r\n", "\n") if isinstance(text, str) else ""
    return ""


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.
