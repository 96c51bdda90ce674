"""Fetches a benchmark's file, into the folder that VLMEvalKit uses too."""

import hashlib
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
MD5S = {
    "AI2D_TEST_NO_MASK": "fd8f463634d4fe9fbd23b876e8eea5be",
    "ChartQA_TEST": "c902e0aa9be5582a7aad6dcf52734b42",
    "HallusionBench": "0c23ac0dc9ef46832d7a24504f2a0c7c",
    "MMBench_DEV_EN_V11": "30c05be8f2f347a50be25aa067248184",
    "MME": "b36b43c3f09801f5d368627fb92187c3",
    "MMMU_DEV_VAL": "585e8ad75e73f75dcad265dfd0417d64",
    "MMStar": "e1ecd2140806c1b1bbf54b43372efb9e",
    "MMVet": "748aa6d4aa9d4de798306a63718455e3",
    "MathVista_MINI": "f199b98e178e5a2a20e7048f5dcb0464",
}
"""As VLMEvalKit publishes them."""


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
            _download(url, file, MD5S[name], on_progress)
    except (OSError, HTTPException, ValueError) as error:
        raise SetupError(
            f"Cannot download {url} ({error}). Save that file as {path} (its MD5 is {MD5S[name]}), "
            "or name another source with --benchmark-mirror."
        ) from error
    return path


def _download(url: str, file: BinaryIO, md5: str, on_progress: OnProgress) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply:
        size = int(reply.headers.get("Content-Length", 0))
        while chunk := reply.read(1 << 20):
            if file.tell() == 0 and b"question" not in chunk.partition(b"\n")[0]:
                raise ValueError("the reply is not a table of questions")
            file.write(chunk)
            digest.update(chunk)
            on_progress(file.tell() >> 20, size >> 20)
        if file.tell() < max(size, 1):
            raise ValueError("the download was cut short")
    if digest.hexdigest() != md5:
        raise ValueError(f"its checksum is {digest.hexdigest()}, which is not the published one")
