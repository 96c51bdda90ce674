"""Bounds how many requests run, how many wait, and how much memory they hold."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.errors import SherlockError

_SHUTTING_DOWN = "The server is shutting down. Send the request again."


@dataclass(eq=False)
class Reservation:
    interrupt: Callable[[SherlockError], None]
    held_bytes: int = 0


class Admission:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.running = 0
        self.held_bytes = 0
        self.draining = False
        self._reservations: set[Reservation] = set()
        self._slots = asyncio.Semaphore(settings.max_concurrency)

    @property
    def waiting(self) -> int:
        return len(self._reservations) - self.running

    @contextmanager
    def admit(self, reservation: Reservation) -> Iterator[None]:
        """Refuses before the body is read, so that overload costs next to nothing."""
        if self.draining:
            raise SherlockError(_SHUTTING_DOWN, code="shutting_down")
        if len(self._reservations) >= self.settings.max_concurrency + self.settings.max_queue:
            raise _busy(f"its queue of {self.settings.max_queue} is full (--max-queue)")
        self._reservations.add(reservation)
        try:
            yield
        finally:
            self._reservations.remove(reservation)
            self.held_bytes -= reservation.held_bytes

    def hold(self, reservation: Reservation, size: int) -> None:
        """Count `size` more bytes against the request. One request alone always fits."""
        reservation.held_bytes += size
        self.held_bytes += size
        limit = self.settings.max_memory_mb
        if size > 0 and self.held_bytes > max(limit << 20, reservation.held_bytes):
            raise _busy(f"open requests hold {limit} MB (--max-memory-mb)")

    @asynccontextmanager
    async def slot(self, timeout: float) -> AsyncIterator[None]:  # noqa: ASYNC109
        try:
            async with asyncio.timeout(timeout):
                await self._slots.acquire()
        except TimeoutError:
            raise _busy("the request's deadline passed while it waited in the queue") from None
        self.running += 1
        try:
            yield
        finally:
            self.running -= 1
            self._slots.release()

    def interrupt_all(self) -> None:
        for reservation in self._reservations:
            reservation.interrupt(SherlockError(_SHUTTING_DOWN, code="shutting_down"))


def _busy(reason: str) -> SherlockError:
    return SherlockError(f"The server is busy: {reason}.", code="rate_limit_exceeded")
