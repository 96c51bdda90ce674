"""The folder that `serve --record` writes, and its records with the labels that a user added."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from sherlock_infer.datasets.tables import Record, read_records
from sherlock_infer.errors import InputError

MANIFEST, QUESTIONS, TRACES, LABELS = (
    "recording.json",
    "questions.jsonl",
    "traces.jsonl",
    "labels.csv",
)
FILES = "files"
RECORDED = "sherlock.recorded"


class Manifest(BaseModel):
    format_version: Literal[1] = 1


class Recorded(BaseModel):
    """One line of `QUESTIONS`, which is a file of questions like any other."""

    id: str
    object: str = RECORDED
    format_version: Literal[1] = 1
    request_id: str
    question: str
    image: list[str]
    answer: str = ""
    pages: str | None = None
    draft: str | None = None
    json_schema: dict[str, Any] | None = None
    model_answer: str


def recording_at(path: Path) -> Path | None:
    """The recording's folder, if the path names one or its file of questions."""
    folder = path.parent if path.name == QUESTIONS else path
    if not (folder / MANIFEST).is_file():
        return None
    try:
        Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except ValidationError as error:
        raise InputError(f"{folder} is not a recording that this version can read.") from error
    return folder


def recorded(folder: Path) -> Iterator[Record]:
    labels = _labels(folder)
    for record in read_records(folder / QUESTIONS):
        if not record.problem:  # The server may be writing a line, or have been killed in one.
            answer = labels.get(str(record.fields.get("id")), record.fields.get("answer"))
            yield replace(record, fields=record.fields | {"answer": answer})


def _labels(folder: Path) -> dict[str, Any]:
    """From the server's own sheet and from copies of it, of which the last saved counts."""
    labels = {}
    for file in sorted(folder.glob("labels*"), key=lambda file: file.stat().st_mtime):
        if file.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".jsonl"):
            continue  # An editor's backup.
        for record in read_records(file):
            if record.problem or "id" not in record.fields:
                raise InputError(f"{file}, {record.place}: {record.problem or 'it has no `id`'}.")
            if (answer := record.fields.get("answer")) is not None and str(answer).strip():
                labels[str(record.fields["id"]).strip()] = answer
    return labels
