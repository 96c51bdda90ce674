"""`serve --record`: keeps answered requests on disk, from a thread that no request waits for."""

import csv
import hashlib
import io
import os
import secrets
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from sherlock_infer.app.server.job import Job
from sherlock_infer.app.server.messages import RawTurn
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.app.server.telemetry.logs import log
from sherlock_infer.core.trace import Trace
from sherlock_infer.datasets.recordings import (
    FILES,
    LABELS,
    MANIFEST,
    QUESTIONS,
    TRACES,
    Manifest,
    Recorded,
    recording_at,
)
from sherlock_infer.errors import SetupError
from sherlock_infer.media.decoding import identify
from sherlock_infer.media.loading import from_base64
from sherlock_infer.media.pdf import is_pdf
from sherlock_infer.storage.sheet import safe_cell

_BACKLOG_BYTES = 128 << 20
_TRACE_BYTES = 64 << 10
"""About what a waiting request holds besides its files and text."""
_LABELS_HEADER = "\ufeffid,image,question,model_answer,answer\r\n"
_CELL_CHARACTERS = 1000


class Recorder:
    def __init__(self, folder: Path, megabytes: float) -> None:
        self._folder = folder.expanduser().absolute()
        self._lock = FileLock(self._folder / ".lock", blocking=False, mode=0o600)
        try:
            self._claim()
            used = sum(file.stat().st_size for file in self._folder.rglob("*") if file.is_file())
        except Timeout as error:
            raise SetupError(f"Another server is recording into {folder}.") from error
        except OSError as error:
            raise SetupError(f"Cannot record into {folder}: {error.strerror}.") from error
        self._room = int(megabytes * 1e6) - used
        self._writer = ThreadPoolExecutor(1, "record")
        self._backlog, self._counting = 0, threading.Lock()
        self._complaints: set[str] = set()

    def add(self, job: Job, downloads: Mapping[str, bytes], trace: Trace) -> None:
        """A request is left out, rather than waited for, if the disk is behind."""
        sources = [downloads.get(x, x) if isinstance(x, str) else x for x in _images(job.turns)]
        size = _TRACE_BYTES + sum(map(len, [*sources, *(turn.text for turn in job.turns)]))
        with self._counting:
            if self._backlog and self._backlog + size > _BACKLOG_BYTES:
                self._complain("the disk is too slow")
                return
            self._backlog += size
        self._writer.submit(self._record, job, sources, trace, size)

    def close(self) -> None:
        """Waits for what is still to be written."""
        self._writer.shutdown()
        self._lock.release()

    def _claim(self) -> None:
        folder = self._folder
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not recording_at(folder) and {*folder.iterdir()} - {folder / "lost+found"}:
            raise SetupError(f"{folder} holds other files. Name a new folder for --record.")
        folder.chmod(0o700)
        if not (folder / MANIFEST).exists():
            _append(folder / MANIFEST, Manifest().model_dump_json().encode() + b"\n")
        self._lock.acquire()
        (folder / FILES).mkdir(0o700, exist_ok=True)
        _append(folder / QUESTIONS, b"")

    def _record(self, job: Job, sources: list[str | bytes], trace: Trace, size: int) -> None:
        try:
            self._write(job, sources, trace)
        except Exception as error:  # Its message may quote the request.
            self._complain(getattr(error, "strerror", None) or type(error).__name__)
        finally:
            with self._counting:
                self._backlog -= size

    def _write(self, job: Job, sources: list[str | bytes], trace: Trace) -> None:
        contents = [from_base64(each) if isinstance(each, str) else each for each in sources]
        names, pages = list(map(_file_name, contents)), job.options.pages
        row = Recorded(
            id=f"r{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}",
            request_id=trace.id,
            question=_as_one_question(job.turns),
            image=names,
            pages=",".join(map(str, pages)) if isinstance(pages, list) else pages and str(pages),
            draft=job.options.draft,
            json_schema=job.strategies[0].json_schema,
            model_answer=trace.answer,
        )
        files = {self._folder / name: each for name, each in zip(names, contents, strict=True)}
        files = {path: content for path, content in files.items() if not path.exists()}
        header = "" if (self._folder / LABELS).exists() else _LABELS_HEADER
        lines = {
            TRACES: trace.model_copy(update={"id": row.id}).model_dump_json() + "\n",
            QUESTIONS: row.model_dump_json(exclude_none=True) + "\n",
            LABELS: header + _to_label(row),
        }
        encoded = {self._folder / name: line.encode() for name, line in lines.items()}
        if (size := sum(map(len, [*files.values(), *encoded.values()]))) > self._room:
            self._complain("the recording is full (--record-mb)")
            return
        self._room -= size
        for path, content in files.items():  # First, so that no row names a missing file.
            (unfinished := path.with_name(".part")).unlink(missing_ok=True)
            _append(unfinished, content)
            unfinished.replace(path)
        for path, line in encoded.items():
            _append(path, line)

    def _complain(self, cause: str) -> None:
        if cause not in self._complaints:
            self._complaints.add(cause)
            log.warning("requests are not being recorded", cause=cause)


def recording(settings: ServerSettings) -> AbstractContextManager[Recorder | None]:
    return (
        closing(Recorder(settings.record, settings.record_mb)) if settings.record else nullcontext()
    )


def _images(turns: list[RawTurn]) -> list[str | bytes]:
    return [image for turn in turns for image in turn.images.values()]


def _as_one_question(turns: list[RawTurn]) -> str:
    """A row has no history, so instructions and earlier turns go before its question."""
    is_chat = sum(turn.role != "system" for turn in turns) > 1
    texts = [
        f"{turn.role.capitalize()}: {turn.text}" if is_chat and turn.role != "system" else turn.text
        for turn in turns
    ]
    return "\n\n".join(texts).encode(errors="replace").decode()


def _file_name(content: bytes) -> str:
    suffix = "pdf" if is_pdf(content) else str(identify(content).format).lower()
    return f"{FILES}/{hashlib.sha256(content).hexdigest()[:24]}.{suffix}"


def _to_label(row: Recorded) -> str:
    texts = [" ".join(text.split())[:_CELL_CHARACTERS] for text in (row.question, row.model_answer)]
    csv.writer(line := io.StringIO()).writerow(
        [row.id, " ".join(row.image), *map(safe_cell, texts), ""]
    )
    return line.getvalue()


def _append(path: Path, content: bytes) -> None:
    """A last line that was torn, or saved without its end, is ended first."""
    with open(path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            content = content if file.read(1) == b"\n" else b"\n" + content
        file.write(content)
