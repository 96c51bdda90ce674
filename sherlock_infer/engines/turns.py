"""Shares something scarce between callers, so that a busy one cannot keep the others waiting."""

import asyncio
from collections import Counter, deque


class Turns:
    """A semaphore whose next place goes to the caller that holds fewest, and then round in turn."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def acquire(self, caller: str) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(caller, deque()).append(turn)
        self._hand_out()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # Its turn came in the same instant.
                self.release(caller)
            raise

    def release(self, caller: str) -> None:
        self._free += 1
        self._held -= Counter([caller])
        if caller in self._waiting:
            self._waiting[caller] = self._waiting.pop(caller)  # To the back of the line.
        self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            caller = min(self._waiting, key=self._held.__getitem__)
            turn = self._waiting[caller].popleft()
            if not self._waiting[caller]:
                del self._waiting[caller]
            if not turn.cancelled():
                self._free -= 1
                self._held[caller] += 1
                turn.set_result(None)
