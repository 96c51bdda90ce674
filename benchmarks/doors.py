"""What schemas, PDFs, folders and recording cost through each front door, small and ten times
larger, before a scripted backend that answers at once. Linux only."""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import orjson
from openai import AsyncOpenAI
from PIL import Image, ImageDraw

from benchmarks.gateway.rig import KEY, Process, Rig, print_table, rig
from sherlock_infer import Sherlock, Strategy, connect
from sherlock_infer.batch import run_batch
from sherlock_infer.datasets.folders import read_folder
from sherlock_infer.media.picture import data_url

_COMMAND = str(Path(sys.executable).with_name("sherlock-infer"))
_QUESTION = "What is the total?"
_SERIAL = count()


@dataclass(frozen=True)
class Feature:
    label: str
    fields: int = 0
    pages: int = 0
    files: int = 0
    records: int = 0

    @property
    def values(self) -> dict[str, str]:
        return {f"item_{at}": f"{at}.50" for at in range(self.fields)}

    @property
    def options(self) -> dict[str, Any]:
        """Only fields are looked for in the image, so that the rest is not the OCR's time."""
        properties = {name: {"type": "string"} for name in self.values}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        return {"json_schema": schema} if self.fields else {"checkers": []}


def _features(scale: int) -> Iterator[Feature]:
    yield Feature("a schema of 5 fields, each found in the image", fields=5 * scale)
    yield Feature("a scanned PDF of 3 pages", pages=3 * scale)
    yield Feature("a folder of 20 images, to CSV", files=20 * scale)
    yield Feature("10 requests, with `--record`", records=10 * scale)


def main(argv: list[str]) -> None:
    argparse.ArgumentParser("python -m benchmarks doors", description=__doc__).parse_args(argv)
    rows = []
    for small, large in zip(_features(1), _features(10), strict=True):
        first, second = asyncio.run(_measure(small)), asyncio.run(_measure(large))
        cells = [f"{a:.2f}, {b:.2f}" if a else "" for a, b in zip(first, second, strict=True)]
        rows.append((small.label, *cells))
    header = ("feature", "HTTP", "OpenAI's SDK", "command line", "Python")
    print_table("Seconds, small and ten times larger", header, rows)


async def _measure(feature: Feature) -> list[float]:
    async with rig() as bench:
        reply = json.dumps(feature.values) if feature.fields else "42"
        command = [sys.executable, "-m", "tests.fake_backend", "--port={port}", f"--reply={reply}"]
        backend = await bench.start(command, "/stats")
        recording = [f"--record={bench.home / 'recorded'}"] if feature.records else []
        gateway = await bench.gateway([backend], *recording)
        async with (
            connect(backend=[f"{backend.url}/v1"]) as sherlock,
            AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key=KEY) as client,
        ):
            served = [partial(_http, bench, gateway), partial(_sdk, client)]
            local = [partial(_command, backend), partial(_python, sherlock)]
            return [
                *[0 if feature.files else await _time(door, feature, bench) for door in served],
                *[0 if feature.records else await _time(door, feature, bench) for door in local],
            ]


async def _time(
    door: Callable[[Feature, Path], Awaitable[None]], feature: Feature, bench: Rig
) -> float:
    """After one small call that loads what the door needs. No file is sent twice."""
    warm_up = Feature("", fields=feature.fields, pages=min(feature.pages, 1))
    await door(warm_up, _input(warm_up, bench.home))
    paths = [_input(feature, bench.home) for _ in range(feature.records or 1)]
    started = time.perf_counter()
    for path in paths:
        await door(feature, path)
    return time.perf_counter() - started


def _input(feature: Feature, folder: Path) -> Path:
    path = folder / str(next(_SERIAL))
    if feature.files:
        path.mkdir()
        for _ in range(feature.files):
            _input(Feature(""), path)
        return path
    first, *more = (_page(feature) for _ in range(feature.pages or 1))
    if feature.pages:
        first.save(
            path := path.with_suffix(".pdf"), save_all=True, append_images=more, dpi=(100,) * 2
        )
    else:
        first.save(path := path.with_suffix(".jpg"))
    return path


def _page(feature: Feature) -> Image.Image:
    lines = [f"Receipt {next(_SERIAL)}", *map("   ".join, feature.values.items())]
    page = Image.new("RGB", (850, 1100), "white")
    ImageDraw.Draw(page).multiline_text((60, 20), "\n".join(lines), "black", font_size=16)
    return page


def _url(path: Path) -> str:
    return data_url("application/pdf" if path.suffix == ".pdf" else "image/jpeg", path.read_bytes())


async def _http(bench: Rig, gateway: Process, feature: Feature, path: Path) -> None:
    body = {"image": _url(path), "question": _QUESTION, **feature.options}
    await bench.seconds(f"{gateway.url}/v1/sherlock/auto", orjson.dumps(body))


async def _sdk(client: AsyncOpenAI, feature: Feature, path: Path) -> None:
    file: Any = {"type": "file", "file": {"filename": path.name, "file_data": _url(path)}}
    options = feature.options
    named = {"name": "items", "schema": options.pop("json_schema", None)}
    format_ = {"response_format": {"type": "json_schema", "json_schema": named}}
    await client.chat.completions.create(
        model="sherlock-auto",
        messages=[{"role": "user", "content": [file, {"type": "text", "text": _QUESTION}]}],
        extra_body={"sherlock": options} | (format_ if feature.fields else {}),
    )


async def _command(backend: Process, feature: Feature, path: Path) -> None:
    schema = feature.options.get("json_schema")
    flags = [f"--json-schema={json.dumps(schema)}"] if schema else ["--checkers=none"]
    batch = ["batch", str(path), f"{path}.csv", f"--question={_QUESTION}"]
    words = batch if feature.files else ["ask", str(path), _QUESTION]
    command = [_COMMAND, *words, *flags, f"--backend={backend.url}/v1"]
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)


async def _python(sherlock: Sherlock, feature: Feature, path: Path) -> None:
    if feature.files:
        (rows, _), sheet = read_folder(path, _QUESTION), path.with_suffix(".csv")
        await run_batch(sherlock, rows, Strategy(**feature.options), sheet, concurrency=8)
    else:
        await sherlock.ask(path, _QUESTION, **feature.options)
