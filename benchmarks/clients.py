"""CPU time that an HTTP client spends on each streamed chunk: aiohttp beside httpx."""

import argparse
import asyncio
import statistics
import sys
import time
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

import aiohttp
import httpx
import uvloop

from benchmarks.gateway.rig import print_table, rig
from sherlock_infer.engines.remote.replies import read_reply

_BODY = {"messages": [{"role": "user", "content": "Go on."}], "stream": True, "logprobs": True}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks clients", description=__doc__)
    parser.add_argument("--streams", type=int, default=16, help="open at once")
    parser.add_argument("--chunks", type=int, default=300, help="in each stream")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args(argv)
    uvloop.run(_compare(args.streams, args.chunks, args.repeats))


async def _compare(streams: int, chunks: int, repeats: int) -> None:
    async with rig() as bench, aiohttp.ClientSession() as one, httpx.AsyncClient() as other:
        # Paced as a model is, so that each chunk is a read of its own.
        script = ["--words", str(chunks), "--delay", "0.01", "--port", "{port}"]
        backend = await bench.start([sys.executable, "-m", "tests.fake_backend", *script], "/stats")
        url = f"{backend.url}/v1/chat/completions"

        async def with_aiohttp() -> int:
            async with one.post(url, json=_BODY) as response:
                return await _count(response.content.iter_any())

        async def with_httpx() -> int:
            async with other.stream("POST", url, json=_BODY, timeout=900) as response:
                return await _count(response.aiter_raw())

        clients = {"aiohttp": with_aiohttp, "httpx": with_httpx}
        costs: dict[str, list[float]] = {name: [] for name in clients}
        for _ in range(repeats):
            for name, read in clients.items():
                started = time.process_time()
                counts = await asyncio.gather(*(read() for _ in range(streams)))
                costs[name].append((time.process_time() - started) / sum(counts) * 1e6)
    medians = {name: statistics.median(each) for name, each in costs.items()}
    rows = [
        (
            name,
            f"{cost:.0f}",
            f"{min(costs[name]):.0f} to {max(costs[name]):.0f}",
            f"{cost / medians['aiohttp']:.2f}",
        )
        for name, cost in medians.items()
    ]
    header = ("client", "CPU microseconds a chunk", "range", "over aiohttp")
    print_table(f"{streams} streams of {chunks} chunks", header, rows)


async def _count(blocks: AsyncIterator[bytes]) -> int:
    """Through the engine's own parser, so that the ratio is that of the whole reading."""
    response: Any = SimpleNamespace(status=200, content=SimpleNamespace(iter_any=lambda: blocks))
    return len([piece async for piece in read_reply(response)]) - 1
