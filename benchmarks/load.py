"""The server under load and faults, before scripted engines. Every reply is checked. Linux only."""

import argparse
import asyncio
import io
import itertools
import re
import statistics
import time
from collections import Counter
from functools import partial

import aiohttp
import orjson
import psutil
import uvloop
from PIL import Image

from benchmarks.gateway.photos import photos
from benchmarks.gateway.rig import CHAT, Process, Rig, at_once, chat_body, print_table, rig
from sherlock_infer.media.picture import data_url

_MEMORY_CAP_MB = 1024
_TWO_ROUNDS = {"rounds": 1, "select": "last"}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks load", description=__doc__)
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--requests", type=int, default=10_000)
    args = parser.parse_args(argv)
    rows = uvloop.run(_measure(args.streams, args.requests))
    print_table("Load and faults", ("scenario", "outcome"), rows)


async def _measure(streams: int, requests: int) -> list[tuple[str, str]]:
    async with rig() as bench:
        backends = [await bench.backend() for _ in range(3)]
        gateway = await bench.gateway(backends, f"--max-concurrency={streams}")
        load = _Load(bench, gateway, backends, streams)
        return [
            await load.soak(requests),
            await load.hang_ups(),
            await load.killed_replica(requests // 4),
            await _overload(bench, backends[1], streams),
            *await _refusals(bench, backends[1]),
        ]


class _Load:
    def __init__(self, bench: Rig, gateway: Process, backends: list[Process], streams: int) -> None:
        self.bench, self.gateway, self.backends, self.streams = bench, gateway, backends, streams
        self.images = photos("JPEG", 20_000, 50)
        self.tags = itertools.count()

    async def soak(self, requests: int) -> tuple[str, str]:
        memory: list[str] = []
        busiest = 0.0

        async def ask(number: int) -> str:
            nonlocal busiest
            outcome = await self._ask()
            if (number + 1) % max(1, requests // 5) == 0:
                memory.append(f"{self.gateway.megabytes():.0f}")
                busiest = max(busiest, await self._gauge("running_requests"))
            return outcome

        started = time.perf_counter()
        outcomes = await at_once(self.streams, ask, range(requests))
        return (
            f"{requests:,} streamed two-round requests with an image, {self.streams} at once",
            f"{_tally(outcomes)} in {time.perf_counter() - started:.0f} s, with up to "
            f"{busiest:.0f} seen running. MB after each fifth: {', '.join(memory)}",
        )

    async def hang_ups(self) -> tuple[str, str]:
        leavers, before = self.streams // 10, await self._backend_total("aborted")
        endless = chat_body("sherlock-correct", "words=2000 delay=0.1", stream=True)
        send = partial(self.bench.http.post, self.gateway.url + CHAT, data=endless)
        leaving = await asyncio.gather(*(send() for _ in range(leavers)))
        others = range(self.streams - leavers)
        staying = asyncio.gather(*(self._ask(words=40, delay=0.05) for _ in others))
        await asyncio.sleep(1)
        started = time.perf_counter()
        for response in leaving:
            response.close()
        while (aborted := await self._backend_total("aborted") - before) < leavers:
            if time.perf_counter() - started > 10:
                break
        seconds, outcomes = time.perf_counter() - started, await staying
        return (
            f"{leavers} of {self.streams} clients hang up",
            f"{aborted} engine calls aborted within {seconds * 1e3:.0f} ms; the others: "
            f"{_tally(outcomes)}. {await self._leftovers()}",
        )

    async def killed_replica(self, requests: int) -> tuple[str, str]:
        async def ask(number: int) -> str:
            if number == requests // 2:
                self.backends[0].handle.kill()
            return await self._ask()

        outcomes = await at_once(self.streams, ask, range(requests))
        self.backends[0] = await self.bench.backend(port=int(self.backends[0].url.split(":")[-1]))
        started = time.perf_counter()
        while not await self._backend_total("calls", 1) and time.perf_counter() - started < 60:
            await asyncio.gather(*(self._ask(words=1) for _ in range(6)))
        return (
            f"one of three replicas killed amid {requests:,} requests, then restarted",
            f"{_tally(outcomes)}. It had work again after {time.perf_counter() - started:.1f} s. "
            f"{await self._leftovers()}",
        )

    async def _ask(self, words: int = 10, delay: float = 0.02) -> str:
        """Each reply must repeat its own request's tag, whole, in every attempt."""
        tag = next(self.tags)
        text, image = f"tag={tag} words={words} delay={delay}", self.images[tag % len(self.images)]
        body = chat_body("sherlock-correct", text, image, stream=True, sherlock=_TWO_ROUNDS)
        try:
            status, reply = await self.bench.send(self.gateway.url + CHAT, body)
        except aiohttp.ClientError:
            return "LOST"
        if status != 200:
            return f"explicit {status}"
        if not reply.endswith(b"data: [DONE]\n\n"):
            return "LOST"
        chunks = [orjson.loads(line[6:]) for line in reply.split(b"\n") if line[:7] == b"data: {"]
        if "error" in chunks[-1]:
            return "explicit error event"
        content = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
        whole = re.fullmatch(rf"tag={tag} image=\d+( w){{{words}}}", content)
        if not whole or set(re.findall(rb"tag=(\d+)", reply)) != {b"%d" % tag}:
            return "CROSSED OR CUT"
        cut_short = chunks[-1]["sherlock"]["stop_reason"] == "engine_error"
        return "complete from the first round" if cut_short else "complete"

    async def _leftovers(self) -> str:
        slots = await self._gauge("running_requests") + await self._gauge("queued_requests")
        return f"Left open: {slots:.0f} slots, {await self._backend_total('active')} engine calls"

    async def _gauge(self, name: str) -> float:
        _, text = await self.bench.send(f"{self.gateway.url}/metrics")
        return float(re.findall(rf"\nsherlock_{name} (\S+)", text.decode())[0])

    async def _backend_total(self, name: str, first: int | None = None) -> int:
        pages = [await self.bench.send(f"{each.url}/stats") for each in self.backends[:first]]
        return sum(orjson.loads(page)[name] for _, page in pages)


async def _overload(bench: Rig, backend: Process, requests: int) -> tuple[str, str]:
    gateway = await bench.gateway([backend], "--max-concurrency=16", "--max-queue=16")
    url, slow = gateway.url + CHAT, chat_body("sherlock-direct", "words=30 delay=0.1")
    admitted = asyncio.gather(*(bench.send(url, slow) for _ in range(32)))
    await asyncio.sleep(0.5)
    times = sorted(await at_once(8, partial(bench.seconds, url, status=429), [slow] * requests))
    return (
        f"{requests} more requests, 8 at once, while 16 run and 16 fill the queue",
        f"all got 429: median {statistics.median(times) * 1e3:.1f} ms, slowest "
        f"{times[-1] * 1e3:.0f} ms; the admitted: {_statuses(await admitted)}",
    )


async def _refusals(bench: Rig, backend: Process) -> list[tuple[str, str]]:
    gateway = await bench.gateway([backend], "--max-memory-mb=256")
    gateway.handle.rlimit(psutil.RLIMIT_DATA, (_MEMORY_CAP_MB << 20,) * 2)
    blank = io.BytesIO()
    Image.new("1", (40_000, 40_000)).save(blank, "PNG")
    bodies = {
        "a 70 MB body": b" " * 70_000_000,
        "20 MB of empty JSON lists": b'{"images": [' + b"[]," * 7_000_000 + b"[]]}",
        "a 20 MB question": orjson.dumps({"question": "x" * 20_000_000}),
        "9 images": orjson.dumps({"images": photos("JPEG", 100_000, 9)}),
        "a 40000x40000 PNG": orjson.dumps({"image": data_url("image/png", blank.getvalue())}),
        "17 rounds": orjson.dumps({"question": "?", "rounds": 17}),
        "33 samples": orjson.dumps({"question": "?", "samples": 33}),
    }
    rows, url = [], f"{gateway.url}/v1/sherlock/vote"
    for name, body in bodies.items():
        started = time.perf_counter()
        status, _ = await bench.send(url, body)
        seconds = time.perf_counter() - started
        crowd = await at_once(16, partial(bench.send, url), [body] * 16)
        rows.append((name, f"{status} in {seconds * 1e3:.0f} ms; 16 at once: {_statuses(crowd)}"))
    status, _ = await bench.send(url, orjson.dumps({"question": "?"}))
    ending = f"peak {gateway.peak_megabytes():.0f} MB; the next request got {status}"
    return [*rows, (f"those refusals, with the heap capped at {_MEMORY_CAP_MB} MiB", ending)]


def _tally(outcomes: list[str]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in Counter(outcomes).most_common())


def _statuses(replies: list[tuple[int, bytes]]) -> str:
    return _tally([f"got {status}" for status, _ in replies])
