"""Turns the ways of naming an image or a document into pictures, off the event loop."""

import asyncio
import copy
import os
import re
import threading
import time
from collections.abc import (
    AsyncGenerator,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self, TypeGuard
from urllib.parse import unquote, urlsplit

import pybase64
from PIL import Image

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media import decoding
from sherlock_infer.media.choice import PageChoice, Pages
from sherlock_infer.media.fitting import Fit, Page
from sherlock_infer.media.pdf import is_pdf, pdf_pages
from sherlock_infer.media.picture import Picture
from sherlock_infer.media.sizes import check_bytes, max_bytes

_Undecoded = str | bytes | Path | Image.Image
ImageSource = _Undecoded | Picture
"""A string is a data URL, bare base64 or an http(s) URL. Only a `Path` reads the disk."""

SECONDS_A_DOCUMENT = 60.0

_SCHEME = re.compile(r"\s*([a-z][a-z0-9+.-]{0,30}):", re.IGNORECASE)
_TO_PLAIN_BASE64 = str.maketrans("-_", "+/", " \t\r\n")
_DOWNLOADS_AT_ONCE = 16
_LARGE_PIXELS = 16_000_000
# Decoding takes several bytes a pixel. Large images take turns, so that they bound the memory
# in use and never hold up ordinary ones.
_ORDINARY = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "decode")
_LARGE = ThreadPoolExecutor(1, "decode-large")
_PDFS = ThreadPoolExecutor(min(4, max(2, os.cpu_count() or 1)), "pdf")


class MediaLoader:
    def __init__(self, limits: Limits, fit: Fit | int, allowed_hosts: Sequence[str] = ()) -> None:
        """An integer `fit` is the longest edge."""
        self.limits = limits
        self.fit = Fit(fit) if isinstance(fit, int) else fit
        self.allowed_hosts = allowed_hosts
        self._downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)
        self._kept: dict[str, bytes] | None = None

    def fitting(self, fit: Fit) -> Self:
        other = copy.copy(self)
        other.fit = fit
        return other

    def keeping(self, downloads: dict[str, bytes]) -> Self:
        """A loader that leaves what it downloads there, by URL."""
        other = copy.copy(self)
        other._kept = downloads
        return other

    async def load(self, source: ImageSource, label: str = "image") -> Picture:
        """One picture of the whole image, or of a document's first page."""
        uncut = self.fitting(replace(self.fit, cuts=False))
        return (await uncut.load_files({label: source}, pages=1))[label][0]

    async def load_all(
        self, sources: Sequence[ImageSource], pages: PageChoice = None
    ) -> tuple[Picture, ...]:
        """Every image, and the chosen pages of every document."""
        files = await self.load_files(_labelled(sources), pages)
        return tuple(chain.from_iterable(files.values()))

    async def load_files(
        self,
        sources: Mapping[str, ImageSource],
        pages: PageChoice = None,
        on_picture: Callable[[Picture], None] = lambda _: None,
    ) -> dict[str, list[Picture]]:
        """Each source's pictures. Its key names it in any `InputError`."""
        self.limits.check("images", len(sources))
        choice, files = _Choice(Pages.of(pages), self.limits), {}
        for file, (label, source) in enumerate(sources.items()):
            pictures = files[label] = list[Picture]()
            with _naming(label):
                async with aclosing(self._pictures(source, file, choice)) as stream:
                    async for picture in stream:
                        on_picture(picture)
                        pictures.append(picture)
        return files

    async def tried(
        self, sources: Sequence[ImageSource], pages: PageChoice
    ) -> list[tuple[ImageSource, Picture]]:
        """Refuses most bad files cheaply. Gives each one's bytes, and its first picture."""
        self.limits.check("images", len(sources))
        choice = _Choice(Pages.of(pages), self.limits)
        tried: list[tuple[ImageSource, Picture]] = []
        for label, source in _labelled(sources).items():
            with _naming(label):
                if _is_url(source):
                    source = await self._download(source)
                elif isinstance(source, Path):  # It may be a pipe.
                    source = await asyncio.to_thread(self._read, source)
                async with aclosing(self._pictures(source, 0, choice)) as stream:
                    tried.append((source, await anext(stream)))
        return tried

    async def _pictures(
        self, source: ImageSource, file: int, choice: "_Choice"
    ) -> AsyncGenerator[Picture, None]:
        if isinstance(source, Picture):
            yield source
            return
        loop = asyncio.get_running_loop()
        async with self._downloads if _is_url(source) else nullcontext():
            source = await self._download(source) if _is_url(source) else source
            opened = await loop.run_in_executor(_ORDINARY, self._decode_if_quick, source)
            if isinstance(opened, Picture):
                yield opened
                return
            made, abandoned = asyncio.Queue[Picture | None](), threading.Event()

            def make() -> None:
                with closing(self._slow_pictures(opened, file, choice)) as pictures:
                    for picture in pictures:
                        if abandoned.is_set():
                            return
                        loop.call_soon_threadsafe(made.put_nowait, picture)

            work = loop.run_in_executor(_PDFS if isinstance(opened, bytes) else _LARGE, make)
            work.add_done_callback(lambda _: made.put_nowait(None))
            try:
                while picture := await made.get():
                    yield picture
                work.result()
            finally:
                abandoned.set()
                work.cancel()

    async def _download(self, url: str) -> bytes:
        from sherlock_infer.media.fetching import fetch

        data = await fetch(url.strip(), self.allowed_hosts, self.limits)
        if self._kept is not None:
            self._kept[url] = data
        return data

    def _decode_if_quick(self, source: _Undecoded) -> Picture | decoding.OpenImage | bytes:
        """Bytes are a PDF."""
        if isinstance(source, str):
            source = from_base64(source)
        elif isinstance(source, Path):
            source = self._read(source)
        if isinstance(source, bytes) and is_pdf(source):
            return source
        opened = decoding.open_image(source, self.limits.max_megapixels)
        size = opened.image.size
        if opened.is_paged or opened.pixel_count > _LARGE_PIXELS or self.fit.must_cut(size):
            return opened
        return opened.decode(self.fit.edge(size))

    def _slow_pictures(
        self, opened: decoding.OpenImage | bytes, file: int, choice: "_Choice"
    ) -> Generator[Picture, None, None]:
        pages: Iterable[Page] = ()
        if isinstance(opened, bytes):
            pages = pdf_pages(opened, choice.take, self.limits.max_megapixels)
        elif opened.is_paged:
            pages = opened.pages(choice.take, self.limits.max_megapixels)
        elif self.fit.must_cut(opened.image.size):
            pages = [opened.whole()]
        else:
            yield opened.decode(self.fit.edge(opened.image.size))
        give_up = time.monotonic() + SECONDS_A_DOCUMENT
        for page in pages:
            if time.monotonic() > give_up:
                raise InputError(
                    f"its pages take over {SECONDS_A_DOCUMENT:g} s to read. Choose fewer `pages`.",
                    code="limit_exceeded",
                )
            yield from self.fit.pictures(page, file)

    def _read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                data = file.read(max_bytes(self.limits) + 1)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {str(path)[:200]}: {cause}.") from error
        check_bytes(self.limits, len(data), "the file")
        return data


@dataclass
class _Choice:
    """The pages of one request, whose documents share the limit."""

    pages: Pages
    limits: Limits
    taken: int = 0

    def take(self, count: int) -> list[int]:
        numbers = self.pages.among(count)
        self.taken += len(numbers)
        self.limits.check("pages", self.taken)
        return numbers


def _labelled(sources: Sequence[ImageSource]) -> dict[str, ImageSource]:
    if len(sources) == 1:
        return {"image": sources[0]}
    return {f"image {number}": source for number, source in enumerate(sources, start=1)}


def local_source(text: str, folder: Path = Path()) -> ImageSource:
    """Read what a local user typed, where anything but a URL is a path. Never use it for HTTP."""
    if _scheme(text) in ("http", "https", "data"):
        return text
    if _scheme(text) == "file":
        from urllib.request import url2pathname

        _, host, path, *_ = urlsplit(text.strip(), allow_fragments=False)
        text = url2pathname(path if host in ("", "localhost") else host + path)
    return folder / os.path.expanduser(text)  # noqa: PTH111 (Path's own raises on "~$lock.png")


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}", code=error.code, param=label) from error


def _is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and _scheme(source) in ("http", "https")


def _scheme(text: str) -> str | None:
    found = _SCHEME.match(text)
    return found[1].lower() if found else None


def from_base64(text: str) -> bytes:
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
