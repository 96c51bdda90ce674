"""Bounds how many requests run, how many wait, and how much memory they hold.

One key may use all of each. Another is then still let in, up to a share, and goes first.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.engines.turns import Turns
from sherlock_infer.errors import SherlockError

_SHUTTING_DOWN = "The server is shutting down. Send the request again."


@dataclass(eq=False)
class Reservation:
    interrupt: Callable[[SherlockError], None]
    key: str
    held_bytes: int = 0


class Admission:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.running = 0
        self.requests_of: Counter[str] = Counter()
        self._bytes_of: Counter[str] = Counter()
        self._keys = len(set(settings.api_key)) or 1
        self.draining = False
        self._reservations: set[Reservation] = set()
        self._slots = Turns(settings.max_concurrency)

    @property
    def waiting(self) -> int:
        return len(self._reservations) - self.running

    @property
    def held_bytes(self) -> int:
        return self._bytes_of.total()

    @contextmanager
    def admit(self, reservation: Reservation) -> Iterator[None]:
        """Refuses before the body is read, so that overload costs next to nothing."""
        if self.draining:
            raise SherlockError(_SHUTTING_DOWN, code="shutting_down")
        key, places = reservation.key, self.settings.max_concurrency + self.settings.max_queue
        if len(self._reservations) >= places and self.requests_of[key] >= places / self._keys:
            raise _busy(f"its queue of {self.settings.max_queue} is full (--max-queue)")
        self._reservations.add(reservation)
        self.requests_of[key] += 1
        try:
            yield
        finally:
            self._reservations.remove(reservation)
            self.requests_of[key] -= 1
            self._bytes_of[key] -= reservation.held_bytes

    def hold(self, reservation: Reservation, size: int) -> None:
        """Count `size` more bytes against the request. One request alone always fits."""
        reservation.held_bytes += size
        self._bytes_of[reservation.key] += size
        limit = self.settings.max_memory_mb
        # Half of an equal share, so that all keys together never hold over 1.5 times the limit.
        has_share = self._bytes_of[reservation.key] > (limit << 20) / (2 * self._keys)
        if size > 0 and has_share and self.held_bytes > max(limit << 20, reservation.held_bytes):
            raise _busy(f"open requests hold {limit} MB (--max-memory-mb)")

    @asynccontextmanager
    async def slot(self, key: str, timeout: float) -> AsyncIterator[None]:  # noqa: ASYNC109
        try:
            async with asyncio.timeout(timeout):
                await self._slots.acquire(key)
        except TimeoutError:
            raise _busy("the request's deadline passed while it waited in the queue") from None
        self.running += 1
        try:
            yield
        finally:
            self.running -= 1
            self._slots.release(key)

    def interrupt_all(self) -> None:
        for reservation in self._reservations:
            reservation.interrupt(SherlockError(_SHUTTING_DOWN, code="shutting_down"))


def _busy(reason: str) -> SherlockError:
    return SherlockError(f"The server is busy: {reason}.", code="rate_limit_exceeded")
