"""Fetches a benchmark's file, into the folder that VLMEvalKit uses too."""

import os
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.request import urlopen

from sherlock_infer.errors import SetupError
from sherlock_infer.storage.files import replacing
from sherlock_infer.storage.workers import OnProgress

_SOURCE = "https://opencompass.openxlab.space/utils"
_TIMEOUT_SECONDS = 60


def benchmark_file(name: str, mirror: str | None, on_progress: OnProgress) -> Path:
    """Downloads it only if it is absent. Progress is in megabytes."""
    folder = Path(os.environ.get("LMUData") or "~/LMUData").expanduser()  # noqa: SIM112
    path = folder / f"{name}.tsv"
    if path.exists():
        return path
    place = "benchmarks/MMBench" if name.startswith("MMBench") else "VLMEval"
    url = f"{(mirror or _SOURCE).rstrip('/')}/{place}/{path.name}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(path) as file:
            _download(url, file, on_progress)
    except (OSError, HTTPException, ValueError) as error:
        raise SetupError(f"Cannot download {url} ({error}). Save that file as {path}.") from error
    return path


def _download(url: str, file: BinaryIO, on_progress: OnProgress) -> None:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply:
        size = int(reply.headers.get("Content-Length", 0))
        while chunk := reply.read(1 << 20):
            if file.tell() == 0 and b"question" not in chunk.partition(b"\n")[0]:
                raise ValueError("the reply is not a table of questions")
            file.write(chunk)
            on_progress(file.tell() >> 20, size >> 20)
        if file.tell() < max(size, 1):
            raise ValueError("the download was cut short")
