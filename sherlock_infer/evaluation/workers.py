"""Works through a long list, a few items at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from sherlock_infer.trace import Trace

Item = TypeVar("Item")
OnProgress = Callable[[int, int], None]
"""Called with the number of questions done and the total."""


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[None]], concurrency: int
) -> None:
    """The first failure cancels the rest, and is raised as it is."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def is_finished(trace: Trace | None) -> bool:
    """Work that an engine's fault cut short is done again when a run is resumed."""
    if trace is None or trace.stop_reason == "engine_error":
        return False
    return not any(attempt.review and attempt.review.error for attempt in trace.attempts)
