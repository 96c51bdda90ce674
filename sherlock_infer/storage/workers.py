"""Works through a long list, a few items at a time."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterable
from operator import length_hint
from typing import TypeVar

Item = TypeVar("Item")
OnProgress = Callable[[int, int], None]
"""Called with the amount done and the total."""


async def for_each(
    items: Iterable[Item],
    work: Callable[[Item], Awaitable[None]],
    concurrency: int,
    on_progress: OnProgress = lambda done, total: None,
) -> None:
    """The first failure cancels the rest, and is raised as it is."""
    queue, done, total = iter(items), itertools.count(1), length_hint(items)
    on_progress(0, total)

    async def worker() -> None:
        for item in queue:
            await work(item)
            on_progress(next(done), total)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
