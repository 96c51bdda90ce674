"""A folder of images and documents as rows: one question about each file."""

import os
import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from sherlock_infer.datasets.images import DOCUMENT_SUFFIXES, PICTURE_SUFFIXES
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import InputError

_SYSTEMS_OWN = re.compile(r"\..*|~\$.*|__MACOSX|@eaDir|Thumbs\.db|desktop\.ini", re.I | re.S)


class Folder(NamedTuple):
    rows: list[Row]
    """In the order of a file manager. Each one's id is its path inside the folder."""
    skipped: list[Path]
    """Files of other kinds, and links to folders."""


def read_folder(folder: Path | str, question: str) -> Folder:
    rows, skipped = [], []
    for parent, folders, files in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not _SYSTEMS_OWN.fullmatch(name)]
        skipped += [path for name in folders if (path := Path(parent, name)).is_symlink()]
        for path in (Path(parent, name) for name in files if not _SYSTEMS_OWN.fullmatch(name)):
            if path.suffix.lower() in PICTURE_SUFFIXES + DOCUMENT_SUFFIXES and path.is_file():
                name = os.fsencode(path.relative_to(folder).as_posix())
                rows.append(Row(name.decode(errors="backslashreplace"), question, (path,)))
            else:
                skipped.append(path)
    if not rows:
        raise InputError(f"{folder} holds no images or PDFs.")
    return Folder(sorted(rows, key=_in_natural_order), sorted(skipped))


def _in_natural_order(row: Row) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), row.id.casefold()), row.id


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")
