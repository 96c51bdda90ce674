"""An append-only JSONL file that survives `kill -9`, which can tear only its last line."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from sherlock_infer.errors import InputError
from sherlock_infer.storage.files import replacing

Record = TypeVar("Record", bound=BaseModel)


def read_journal(path: Path, kind: type[Record]) -> Iterator[Record]:
    for number, (_, line) in enumerate(_whole_lines(path), start=1):
        try:
            yield kind.model_validate_json(line)
        except ValidationError as error:
            raise InputError(
                f"{path} holds something else than this version's results (record {number}). "
                "Name another output."
            ) from error


class Journal:
    """Read the file with `read_journal` first: that refuses one which is not ours."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def append(self, record: BaseModel) -> None:
        self._file = self._file or self._open_at_last_record()
        self._file.write(record.model_dump_json().encode() + b"\n")
        self._file.flush()

    def keep(self, ids: Iterable[str]) -> None:
        """Replace the file by these records, in this order."""
        self.close()
        places = {json.loads(line)["id"]: place for place, line in _whole_lines(self._path)}
        if places:
            with self._path.open("rb") as old, replacing(self._path) as new:
                for record_id in ids:
                    old.seek(places[record_id])
                    new.write(old.readline().rstrip() + b"\n")

    def close(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())
            self._file.close()
            self._file = None

    def _open_at_last_record(self) -> BinaryIO:
        end = max((at + len(line.rstrip()) for at, line in _whole_lines(self._path)), default=0)
        file = self._path.open("ab")
        file.truncate(end)
        file.write(b"\n" if end else b"")
        return file


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """One process at a time. The system lifts the lock when its holder dies."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file, so a run could not be resumed from it.")
    path = path.resolve()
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


def _whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each record's offset and bytes."""
    if not path.exists():
        return
    with path.open("rb") as file:
        offset = 0
        for line in file:
            if line.strip() and not _is_torn(line):
                yield offset, line
            offset += len(line)


def _is_torn(line: bytes) -> bool:
    if line.endswith(b"\n") or not line.startswith(b"{"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False
