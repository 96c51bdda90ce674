"""Real servers on loopback, for tests that use the product from outside."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from anyio.from_thread import start_blocking_portal

from tests.fake_backend import FakeBackend

ROOT = Path(__file__).parents[1]
COMMAND = Path(sys.executable).with_name("sherlock-infer")


def environment(**variables):
    """This one, without the developer's own settings, and with our commands first on PATH."""
    ours = ("SHERLOCK_", "OPENAI_", "NO_COLOR", "FORCE_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"} | variables


@contextmanager
def backend_in_thread(*replies):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(FakeBackend(*replies)) as backend,
    ):
        yield backend


def script(backend, *replies):
    """Give a running backend new replies, and forget the calls so far."""
    backend.replies = replies
    backend.requests.clear()
    backend.stats["calls"] = backend.stats["aborted"] = 0


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


@contextmanager
def serving(*flags, command=COMMAND, folder=None, port=0):
    """Runs `sherlock-infer serve`, and yields its address once it is healthy."""
    with socket.create_server(("127.0.0.1", int(port))) as probe:
        port = probe.getsockname()[1]
    address, arguments = f"http://127.0.0.1:{port}", [command, "serve", "--port", str(port), *flags]

    def is_healthy():
        if server.poll() is not None:
            log.seek(0)
            raise AssertionError(f"The server stopped:\n{log.read()}")
        with suppress(httpx.TransportError):
            return client.get(f"{address}/health").is_success

    with (
        httpx.Client() as client,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            arguments, stdout=log, stderr=log, cwd=folder, env=environment()
        ) as server,
    ):
        try:
            wait_until(is_healthy, 600)
            yield address
        finally:
            server.kill()
