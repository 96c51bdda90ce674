"""How many images the `text` checker reads on one core, and how a gateway on that core streams
while more are waiting to be read. Linux only."""

import argparse
import asyncio
import statistics
import time
from itertools import pairwise
from pathlib import Path

import orjson

from benchmarks import workloads
from benchmarks.gateway.rig import CHAT, Process, Rig, chat_body, print_table, rig
from sherlock_infer.media.picture import data_url

_STREAMS, _STREAM = 8, "words=200 delay=0.01"


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks ocr", description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="questions, in a format of `eval`")
    parser.add_argument("--images", type=int, default=20, help="from each file")
    args = parser.parse_args(argv)
    asyncio.run(_measure(args.data, args.images))


async def _measure(files: list[Path], count: int) -> None:
    async with rig() as bench:
        gateway = await bench.gateway([await bench.backend()])
        rows = [("none", "", *await _gaps(bench, gateway))]
        for file in files:
            warm_up, *bodies = (_checked(case) for case in workloads.charts(file, count + 1, ""))
            await _read(bench, gateway, [warm_up])
            reading = asyncio.create_task(_read(bench, gateway, bodies))
            await asyncio.sleep(1)
            gaps = await _gaps(bench, gateway)
            if reading.done():
                raise RuntimeError("The images ran out before the streams did. Ask for more.")
            rows.append((str(file), f"{len(bodies) / await reading:.2f}", *gaps))
    header = ("waiting images", "read a second", "median ms between chunks", "99th percentile")
    print_table(f"{_STREAMS} streams, a token each 10 ms", (*header, "longest"), rows)


def _checked(case: workloads.Case) -> bytes:
    image = data_url("image/png", case.image.read_bytes())
    draft = {"draft": "It says AB-1234.", "rounds": 0}
    return orjson.dumps({"image": image, "question": "What is the code?", **draft})


async def _read(bench: Rig, gateway: Process, bodies: list[bytes]) -> float:
    started, url = time.perf_counter(), f"{gateway.url}/v1/sherlock/auto"
    for status, reply in await asyncio.gather(*(bench.send(url, body) for body in bodies)):
        if status != 200 or b"printed in the image" not in reply:
            raise RuntimeError(f"The image was not read: {reply[:300]!r}")
    return time.perf_counter() - started


async def _gaps(bench: Rig, gateway: Process) -> list[str]:
    async def stream() -> list[float]:
        body = chat_body("sherlock-direct", _STREAM, stream=True)
        headers = {"content-type": "application/json"}
        async with bench.http.post(gateway.url + CHAT, data=body, headers=headers) as reply:
            reply.raise_for_status()
            times = [time.perf_counter() async for line in reply.content if line.strip()]
        return [(later - earlier) * 1e3 for earlier, later in pairwise(times)]

    gaps = [
        gap for each in await asyncio.gather(*(stream() for _ in range(_STREAMS))) for gap in each
    ]
    figures = statistics.median(gaps), statistics.quantiles(gaps, n=100)[-1], max(gaps)
    return [f"{figure:.0f}" for figure in figures]
