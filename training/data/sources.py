"""Finds a dataset's records and images: in a folder, in a zip file or its parts, or on the hub."""

import glob
import io
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from sherlock_infer.errors import SetupError
from training.data.examples import Unusable
from training.settings import Data

HUB_RECORDS, _HUB_IMAGES = "train.jsonl", "image.zip"


def locate(data: Data) -> tuple[Path, Path]:
    """The records and their images. A hub dataset is downloaded, which can be resumed."""
    records = Path(data.source).expanduser()
    images = records.parent
    if not records.exists():
        wanted = [HUB_RECORDS] if data.images else [HUB_RECORDS, f"{_HUB_IMAGES}*"]
        folder = Path(snapshot_download(data.source, repo_type="dataset", allow_patterns=wanted))
        records, images = folder / HUB_RECORDS, folder / _HUB_IMAGES
    return records, Path(data.images).expanduser() if data.images else images


@contextmanager
def open_images(place: Path) -> Iterator[Callable[[str], bytes | Path]]:
    """Yields a function from a record's path to its image. Nothing else is extracted."""
    if place.is_dir():
        yield lambda name: place / name
        return
    parts = [place] if place.is_file() else place.parent.glob(f"{glob.escape(place.name)}.part-*")
    try:
        archive = zipfile.ZipFile(io.BufferedReader(_Joined(sorted(parts))))
        if any(member.header_offset < 0 for member in archive.infolist()):
            raise zipfile.BadZipFile("a part is missing")
    except (zipfile.BadZipFile, OSError) as error:
        raise SetupError(
            f"data.images: {place} is not a folder, a zip file, or every part of one."
        ) from error
    # An archive often wraps its files in one more folder than the records name.
    members = {name.partition("/")[2]: name for name in archive.namelist()}
    members |= {name: name for name in archive.namelist()}

    def read(name: str) -> bytes:
        try:
            return archive.read(members[name.removeprefix("./")])
        except (KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise Unusable(
                "unreadable image", f"{name} is missing or damaged in {place}"
            ) from error

    with archive:
        yield read


class _Joined(io.RawIOBase):
    """The parts of a split file, read as one. Joining them on disk would double 171 GB."""

    def __init__(self, parts: list[Path]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(part.stat().st_size for part in parts)]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self._starts[-1])[whence] + offset
        if position < 0:
            raise OSError("before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._parts):
            return 0
        with self._parts[index].open("rb") as part:
            part.seek(self._position - self._starts[index])
            count = part.readinto(buffer)
        self._position += count
        return count
