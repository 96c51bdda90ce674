"""Programs from other environments, and a real vLLM that serves an Mllama."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.servers import wait_until


class DidNotStart(Exception):
    """Its message is the server's output."""


def program(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set: see tests/mllama/run")


@contextmanager
def vllm_serving(folder, *flags, environment=os.environ):
    """Yields the base URL."""
    command = [program("SHERLOCK_TEST_MLLAMA_VLLM"), folder, *flags]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_healthy():
        if server.poll() is not None:
            log.seek(0)
            raise DidNotStart(log.read())
        with suppress(httpx.TransportError):
            return client.get(f"http://127.0.0.1:{port}/health").is_success

    with httpx.Client() as client, tempfile.TemporaryFile("w+") as log:
        variables = {**environment, "PORT": str(port)}
        server = subprocess.Popen(
            command, stdout=log, stderr=log, env=variables, start_new_session=True
        )
        try:
            wait_until(is_healthy, 900)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
