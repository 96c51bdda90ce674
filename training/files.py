"""Writes that a `kill -9` cannot leave half done."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from sherlock_infer.storage.files import write_atomically


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which takes the given name once it is complete."""
    unfinished = folder.with_name(folder.name + ".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    yield unfinished
    unfinished.rename(folder)


def write_lines(path: Path, records: Iterable[BaseModel]) -> None:
    write_atomically(path, "".join(record.model_dump_json() + "\n" for record in records))
