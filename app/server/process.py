"""The server as a process: claims its port, loads the model, serves, and drains on a signal."""

import asyncio
import contextlib
import gc
import signal
import socket
import sys
from types import FrameType
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI

from sherlock_infer.app.server.admission import Admission
from sherlock_infer.app.server.application import create_app
from sherlock_infer.app.server.recording import Recorder, recording
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.app.server.telemetry.logs import configure_logs, log
from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.errors import SetupError

if TYPE_CHECKING:
    from sherlock_infer.app.server.telemetry.spans import Tracing

_GOODBYE_SECONDS = 2
"""After the drain, for telling the clients that are left."""
_KEEP_ALIVE_SECONDS = 75
"""Longer than proxies and SDKs keep an idle connection, so that they never reuse a closed one."""


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        self.admission: Admission = app.state.service.admission
        self.drain_seconds = self.admission.settings.drain_seconds
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=int(self.drain_seconds) + _GOODBYE_SECONDS,
            )
        )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this lets the process end normally, which closes the engines."""
        if self.should_exit:
            self._loop.call_soon_threadsafe(self.admission.interrupt_all)
        self.should_exit = self.admission.draining = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.admission.draining = True
        log.info("draining", requests=self.admission.running + self.admission.waiting)
        self._loop.call_later(self.drain_seconds, self.admission.interrupt_all)
        await super().shutdown(sockets)


def run_server(settings: ServerSettings, options: EngineOptions) -> None:
    """Whatever is wrong with the address or the options is said before a model is loaded."""
    configure_logs(settings.log_level)
    tracing = _tracing(settings.otlp_endpoint) if settings.otlp_endpoint else None
    _allow_many_sockets()
    # While the model loads, SIGTERM acts as Ctrl-C does, so that a started vLLM is stopped too.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` ignores it.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    new_loop = uvicorn.Config("", log_config=None).get_loop_factory()
    with (
        bind(settings.host, settings.port) as port,
        recording(settings) as recorder,
        asyncio.Runner(loop_factory=new_loop) as runner,
    ):
        runner.run(_serve(settings, options, port, tracing, recorder))


def bind(host: str, port: int) -> socket.socket:
    """It does not listen yet, so that a health check fails at once while the model loads."""
    claimed = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    claimed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    claimed.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    try:
        claimed.bind((host, port))
    except (OSError, TypeError) as error:
        claimed.close()
        cause = getattr(error, "strerror", error)
        raise SetupError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from error
    return claimed


async def _serve(
    settings: ServerSettings,
    options: EngineOptions,
    port: socket.socket,
    tracing: "Tracing | None",
    recorder: Recorder | None,
) -> None:
    async with connect(options, serving=True) as sherlock:
        server = Server(create_app(sherlock, settings, tracing, recorder))
        gc.freeze()  # Full collections would otherwise walk every loaded module, and stall streams.
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        port.listen()
        log.info(
            "ready",
            url=f"http://{host}:{port.getsockname()[1]}",
            model=sherlock.generator.engine.info.model,
            profile=sherlock.generator.profile.name,
            modes=",".join(sherlock.modes),
        )
        await server.serve([port])


def _tracing(endpoint: str) -> "Tracing":
    try:
        from sherlock_infer.app.server.telemetry.spans import Tracing
    except ModuleNotFoundError as error:
        raise SetupError(
            "--otlp-endpoint needs the `otel` extra, which is not installed."
        ) from error
    return Tracing(endpoint)


def _allow_many_sockets() -> None:
    """A stream takes two, and the usual soft limit is 1,024 or less."""
    with contextlib.suppress(ImportError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
