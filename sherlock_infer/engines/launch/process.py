"""Starts a server, keeps it running, and stops it with all its workers."""

import asyncio
import logging
import os
import re
import shutil
import signal
import socket
import sys
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from sherlock_infer.errors import SetupError

RESTART_SECONDS = 2.0
_MAX_RESTART_SECONDS = 60.0
_STOP_SECONDS = 15.0
_UNSUPPORTED = re.compile(
    r"Model architectures? .* (not supported|was supported).*|.* is not compatible with vLLM"
)
_ERROR = re.compile(r"\b\w*(Error|Exception|error): .*")


class UnsupportedArchitecture(SetupError):
    """vLLM said that it cannot run this kind of model."""


@asynccontextmanager
async def supervised(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> AsyncIterator[str]:
    """Yields the server's base URL once it is ready, and restarts it there whenever it dies."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    if setpriv := shutil.which("setpriv"):  # Or a `kill -9` of ours would leave the GPU taken.
        command = [setpriv, "--pdeathsig", "TERM", *command]
    ready = asyncio.Event()
    root = f"http://127.0.0.1:{port}"
    keeper = asyncio.create_task(_keep_running(command, environment or {}, root, ready))
    keeper.add_done_callback(lambda _: ready.set())
    try:
        await ready.wait()
        if keeper.done():
            keeper.result()
        yield f"{root}/v1"
    finally:
        keeper.cancel()
        await asyncio.gather(keeper, return_exceptions=True)


async def _keep_running(
    command: list[str], environment: Mapping[str, str], root: str, ready: asyncio.Event
) -> None:
    pause = RESTART_SECONDS
    while True:
        async with _running(command, environment) as (process, errors):
            if await _becomes_healthy(process, root):
                ready.set()
                pause = RESTART_SECONDS
                while process.returncode is None:  # noqa: ASYNC110 (wait() waits for workers too)
                    await asyncio.sleep(0.1)
        if not ready.is_set():
            raise _failure(process.returncode, errors)
        message = "vLLM exited with status %s. Starting it again in %.0f s."
        logging.getLogger(__name__).warning(message, process.returncode, pause)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _MAX_RESTART_SECONDS)


@asynccontextmanager
async def _running(
    command: list[str], environment: Mapping[str, str]
) -> AsyncIterator[tuple[asyncio.subprocess.Process, deque[str]]]:
    process = await asyncio.create_subprocess_exec(
        *command,
        env={**os.environ, **environment},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # So that Ctrl-C lets the gateway drain first.
    )
    assert process.stdout is not None
    errors: deque[str] = deque(maxlen=20)
    relay = asyncio.create_task(_relay(process.stdout, errors))
    try:
        yield process, errors
    finally:
        try:
            _signal_group(process.pid, signal.SIGTERM)
            await asyncio.wait([relay], timeout=_STOP_SECONDS)
        finally:
            _signal_group(process.pid, signal.SIGKILL)  # Workers would keep the GPU's memory.
            relay.cancel()
            await process.wait()


async def _relay(output: asyncio.StreamReader, errors: deque[str]) -> None:
    """Passes on the output as it comes, progress bars included, and keeps its errors."""
    unfinished_line = ""
    while block := await output.read(1 << 16):
        text = block.decode(errors="replace")
        print(text, end="", file=sys.stderr, flush=True)
        *lines, unfinished_line = re.split(r"[\r\n]", unfinished_line + text)
        for line in lines:
            if found := _UNSUPPORTED.search(line[:500]) or _ERROR.search(line[:500]):
                errors.append(found[0])


async def _becomes_healthy(process: asyncio.subprocess.Process, root: str) -> bool:
    """There is no time limit, since it may be downloading the weights."""
    import aiohttp

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=2)) as http:
        while process.returncode is None:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with http.get(f"{root}/health") as response:
                    if response.ok:
                        return True
            await asyncio.sleep(0.2)
    return False


def _failure(status: int | None, errors: deque[str]) -> SetupError:
    if unsupported := next(filter(_UNSUPPORTED.search, errors), None):
        return UnsupportedArchitecture(f"vLLM cannot run this model: {unsupported[:200]}")
    cause = errors[0] if errors else "see its output above"  # Later errors follow from the first.
    return SetupError(
        f"vLLM exited with status {status} before it was ready ({cause}). "
        "Change its flags with --vllm-args, or do without it with --engine embedded."
    )


def _signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, number)
