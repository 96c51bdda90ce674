"""Server-sent events, with heartbeats, and a status that waits for the first output."""

import asyncio
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.types import Send

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def frame(data: Any, event: str | None = None) -> bytes:
    line = b"data: %b\n\n" % orjson.dumps(data, default=_as_json)
    return b"event: %b\n%b" % (event.encode(), line) if event else line


def _as_json(model: BaseModel) -> Any:
    return model.model_dump(mode="json")


class EventStream:
    """Whatever gathers while the socket or the loop is busy goes out in one write."""

    def __init__(self, send: Send, heartbeat_seconds: float) -> None:
        self.started = False
        """Once it is, a failure can no longer be told by the status."""
        self._send = send
        self._heartbeat_seconds = heartbeat_seconds
        self._pending: list[bytes] = []
        self._due = asyncio.Event()
        self._heartbeat = asyncio.get_running_loop().call_later(heartbeat_seconds, self._beat)
        self._writer: asyncio.Task[None] | None = None
        self._quiet = True
        self._closed = False

    def write(self, frames: bytes) -> None:
        if frames:
            self._pending.append(frames)
            self._due.set()

    def start(self) -> None:
        if not self.started:
            self.started = True
            self._writer = asyncio.create_task(self._write_out())

    async def finish(self, frames: bytes) -> None:
        self._heartbeat.cancel()
        self._closed = True
        self.write(frames)
        self.start()
        assert self._writer is not None
        await self._writer

    def abandon(self) -> None:
        self._heartbeat.cancel()
        if self._writer:
            self._writer.cancel()

    def _beat(self) -> None:
        if self._quiet:
            self.write(b": keep-alive\n\n")
            self.start()
        self._quiet = True
        loop = asyncio.get_running_loop()
        self._heartbeat = loop.call_later(self._heartbeat_seconds / 2, self._beat)

    async def _write_out(self) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
        more = True
        while more:
            await self._due.wait()
            self._due.clear()
            body, more = b"".join(self._pending), not self._closed
            self._pending.clear()
            self._quiet = False
            await self._send({"type": "http.response.body", "body": body, "more_body": more})
