"""An append-only JSONL file that survives `kill -9`: a record counts once its newline is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from sherlock_infer.errors import InputError

Record = TypeVar("Record", bound=BaseModel)

_RECORD_START = b'{"format_version":'


def read_journal(path: Path, kind: type[Record]) -> Iterator[Record]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if _is_torn(line) or not line.strip():
                continue
            try:
                yield kind.model_validate_json(line)
            except ValidationError as error:
                raise InputError(
                    f"{path}, line {number}, is not a result that this version wrote. "
                    "Name another output, or remove that line."
                ) from error


class Journal:
    """Read the file with `read_journal` first: that refuses one which is not ours."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def append(self, record: BaseModel) -> None:
        self._file = self._file or self._open()
        self._file.write(record.model_dump_json().encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())
            self._file.close()
            self._file = None

    def _open(self) -> BinaryIO:
        file = self._path.open("a+b")
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        return file


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """One process at a time. The system lifts the lock when its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing {path}.") from error
    journal = Journal(path)
    try:
        yield journal
    finally:
        journal.close()
        lock.release()


def write_atomically(path: Path, text: str) -> None:
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(path)


def _is_torn(line: bytes) -> bool:
    return not line.endswith(b"\n") and _RECORD_START.startswith(line[: len(_RECORD_START)])
