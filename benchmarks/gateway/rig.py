"""Servers on loopback, and a light client. A gateway has one core; all else shares the rest."""

import asyncio
import os
import secrets
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import orjson
import psutil

CHAT = "/v1/chat/completions"
KEY = secrets.token_hex(32)
_ROOT = Path(__file__).parents[2]
_CORES = sorted(os.sched_getaffinity(0))
_GATEWAY_CORES, _OTHER_CORES = _CORES[-1:], _CORES[:-1] or _CORES

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Process:
    url: str
    handle: psutil.Process

    def megabytes(self) -> float:
        return float(self.handle.memory_info().rss / 1e6)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.handle.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        return float(sum(self.handle.cpu_times()[:2]))


class Rig:
    """Get one from `rig()`. What it starts is killed when that block ends."""

    def __init__(self, stack: AsyncExitStack, http: aiohttp.ClientSession, home: Path) -> None:
        self.stack, self.http, self.home = stack, http, home

    async def backend(self, dialect: str = "0.36.0", port: int | None = None) -> Process:
        command = [sys.executable, "-m", "tests.server.obedient_backend", "{port}", dialect]
        return await self.start(command, "/stats", cores=_OTHER_CORES, port=port)

    async def gateway(self, backends: Iterable[Process], *flags: str) -> Process:
        command = [str(Path(sys.executable).with_name("sherlock-infer")), "serve", *flags]
        command += [f"--backend={backend.url}/v1" for backend in backends]
        return await self.start(
            [*command, "--port", "{port}"], "/health", {"SHERLOCK_API_KEY": KEY}
        )

    async def start(
        self,
        command: Sequence[str],
        health: str,
        variables: dict[str, str] | None = None,
        cores: Sequence[int] = _GATEWAY_CORES,
        port: int | None = None,
    ) -> Process:
        """It gets a scratch home and none of the user's variables, so none of their keys."""
        with socket.create_server(("127.0.0.1", port or 0)) as probe:
            port = probe.getsockname()[1]
        log = self.home / f"{port}.log"
        with log.open("w") as output:
            child = await asyncio.create_subprocess_exec(
                *(word.replace("{port}", str(port)) for word in command),
                stdout=output,
                stderr=output,
                cwd=self.home,
                env={"HOME": str(self.home), "PYTHONPATH": str(_ROOT), **(variables or {})},
            )
        os.sched_setaffinity(child.pid, cores)  # Not between fork and exec, where threads deadlock.
        self.stack.push_async_callback(_kill, child)
        process = Process(f"http://127.0.0.1:{port}", psutil.Process(child.pid))
        while child.returncode is None:
            with suppress(aiohttp.ClientError):
                async with self.http.get(process.url + health) as reply:
                    if reply.ok:
                        return process
            await asyncio.sleep(0.1)
        raise RuntimeError(f"{command[0]} stopped:\n{log.read_text()[-2000:]}")

    async def send(self, url: str, body: bytes | None = None) -> tuple[int, bytes]:
        method, headers = "POST" if body else "GET", {"content-type": "application/json"}
        async with self.http.request(method, url, data=body, headers=headers) as reply:
            return reply.status, await reply.read()

    async def seconds(self, url: str, body: bytes | None = None, status: int = 200) -> float:
        started = time.perf_counter()
        got, reply = await self.send(url, body)
        if got != status:
            raise RuntimeError(f"{url} answered {got}: {reply[:300]!r}")
        return time.perf_counter() - started


@asynccontextmanager
async def rig() -> AsyncIterator[Rig]:
    os.sched_setaffinity(0, _OTHER_CORES)
    async with AsyncExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, _CORES)
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            headers={"Authorization": f"Bearer {KEY}"},
        )
        yield Rig(stack, await stack.enter_async_context(http), home)


async def _kill(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.wait()


async def at_once(clients: int, work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    remaining = iter(items)

    async def client() -> list[R]:
        return [await work(item) for item in remaining]

    return [
        each for part in await asyncio.gather(*(client() for _ in range(clients))) for each in part
    ]


def chat_body(model: str, text: str, image: str | None = None, **fields: Any) -> bytes:
    parts: list[Any] = [{"type": "image_url", "image_url": {"url": image}}] if image else []
    messages = [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]
    return orjson.dumps({"model": model, "messages": messages, **fields})


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [" | ".join(map(str, row)) for row in (header, ["---"] * len(header), *rows)]
    print(f"\n### {title}\n", *(f"| {line} |" for line in lines), sep="\n", flush=True)
