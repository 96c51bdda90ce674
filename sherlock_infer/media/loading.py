"""Turns the ways of naming an image into pictures, off the event loop."""

import asyncio
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import pybase64
from PIL import Image

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media import decoding
from sherlock_infer.media.picture import Picture
from sherlock_infer.media.sizes import check_bytes, max_bytes

_Undecoded = str | bytes | Path | Image.Image
ImageSource = _Undecoded | Picture
"""A string is a data URL, bare base64 or an http(s) URL. Only a `Path` reads the disk."""

_SCHEME = re.compile(r"\s*([a-z][a-z0-9+.-]{0,30}):", re.IGNORECASE)
_TO_PLAIN_BASE64 = str.maketrans("-_", "+/", " \t\r\n")
_DOWNLOADS_AT_ONCE = 16
_LARGE_PIXELS = 16_000_000
# Decoding takes several bytes a pixel. Large images take turns, so that they bound the memory
# in use and never hold up ordinary ones.
_ORDINARY = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "decode")
_LARGE = ThreadPoolExecutor(1, "decode-large")


class MediaLoader:
    def __init__(self, limits: Limits, max_edge: int, allowed_hosts: Sequence[str] = ()) -> None:
        self.limits = limits
        self.max_edge = max_edge
        self.allowed_hosts = allowed_hosts
        self._downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    async def load(self, source: ImageSource, label: str = "image") -> Picture:
        """`label` names the image in any `InputError`."""
        if isinstance(source, Picture):
            return source
        try:
            if isinstance(source, str) and _scheme(source) in ("http", "https"):
                from sherlock_infer.media.fetching import fetch

                async with self._downloads:
                    data = await fetch(source.strip(), self.allowed_hosts, self.limits)
                    return await self._decode(data)
            return await self._decode(source)
        except InputError as error:
            raise InputError(f"{label}: {error}", code=error.code, param=label) from error

    async def _decode(self, source: _Undecoded) -> Picture:
        loop = asyncio.get_running_loop()
        outcome = await loop.run_in_executor(_ORDINARY, self._decode_unless_large, source)
        if isinstance(outcome, Picture):
            return outcome
        return await loop.run_in_executor(_LARGE, outcome.decode, self.max_edge)

    def _decode_unless_large(self, source: _Undecoded) -> Picture | decoding.OpenImage:
        if isinstance(source, str):
            source = _from_base64(source)
        elif isinstance(source, Path):
            source = self._read(source)
        opened = decoding.open_image(source, self.limits.max_megapixels)
        return opened if opened.pixel_count > _LARGE_PIXELS else opened.decode(self.max_edge)

    def _read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                data = file.read(max_bytes(self.limits) + 1)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {str(path)[:200]}: {cause}.") from error
        check_bytes(self.limits, len(data), "the file")
        return data


def local_source(text: str, folder: Path = Path()) -> ImageSource:
    """Read what a local user typed, where anything but a URL is a path. Never use it for HTTP."""
    if _scheme(text) in ("http", "https", "data"):
        return text
    return folder / os.path.expanduser(text)  # noqa: PTH111 (Path's own raises on "~$lock.png")


def _scheme(text: str) -> str | None:
    found = _SCHEME.match(text)
    return found[1].lower() if found else None


def _from_base64(text: str) -> bytes:
    """The label of a data URL is ignored: clients get it wrong, and the bytes say what they are."""
    scheme = _scheme(text)
    if scheme == "data":
        text = text.partition(",")[2]
    elif scheme:
        raise InputError(
            f"{scheme}: URLs are not read. Send a data URL, base64 or an http(s) URL.",
            code="invalid_image_url",
        )
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        text = unquote(text).translate(_TO_PLAIN_BASE64).rstrip("=")
    try:
        return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        hint = "" if scheme else " Send a data URL, base64 or an http(s) URL; paths are not read."
        raise InputError(f"this is not valid base64.{hint}", code="invalid_base64") from error
