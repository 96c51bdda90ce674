"""Reads a PDF's pages through a worker process, which is kept for the next PDF if all went well."""

import atexit
import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from PIL import Image

from sherlock_infer.core.trace import Region
from sherlock_infer.errors import InputError
from sherlock_infer.media.fitting import Page
from sherlock_infer.media.layer import trusted_text

MEMORY_MB = 1024
SECONDS_A_PAGE = 10.0

_SCRIPT = Path(__file__).with_name("pdf_worker.py")
_idle: list["_Worker"] = []


def is_pdf(data: bytes) -> bool:
    """Some mailers put a few lines before the header. An image's metadata may quote one."""
    start = data.find(b"%PDF-", 0, 1024)
    return start >= 0 and b"\0" not in data[:start]


def pdf_pages(
    data: bytes, choose: Callable[[int], Sequence[int]], max_megapixels: float
) -> Iterator[Page]:
    """`choose` is given the number of pages, and returns those to read."""
    with _borrowed() as worker:
        worker.send((data, max_megapixels))
        worker.send(numbers := list(choose(worker.receive("the PDF")["pages"])))
        for number in numbers:
            head = worker.receive(f"page {number} of the PDF")
            image = worker.pixels(*head["size"])
            lines = [Region(image=0, text=text, box=box) for text, box in head["lines"]]
            yield Page(image, number, trusted_text(image, lines))


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT, str(MEMORY_MB << 20), str(SECONDS_A_PAGE)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout

    def send(self, request: object) -> None:
        with suppress(BrokenPipeError):  # `receive` says so.
            pickle.dump(request, self._requests)
            self._requests.flush()

    def receive(self, what: str) -> dict[str, Any]:
        if not (line := self._replies.readline()).endswith(b"\n"):
            raise InputError(
                f"{what} is damaged or too large: it could not be read within "
                f"{SECONDS_A_PAGE:g} s and {MEMORY_MB} MB of memory.",
                code="invalid_pdf",
            )
        reply: dict[str, Any] = json.loads(line)
        if "refusal" in reply:
            message, code = reply["refusal"]
            raise InputError(message, code=code)
        return reply

    def pixels(self, width: int, height: int) -> Image.Image:
        return Image.frombytes("RGB", (width, height), self._replies.read(3 * width * height))

    def stop(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


@contextmanager
def _borrowed() -> Iterator[_Worker]:
    try:
        while (worker := _idle.pop()).process.poll() is not None:
            worker.stop()
    except IndexError:
        worker = _Worker()
    try:
        yield worker
    except BaseException:
        worker.stop()
        raise
    _idle.append(worker)


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().stop()
