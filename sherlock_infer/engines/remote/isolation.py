"""Keeps calls out of each other's batches, on a server that would mix their images up."""

import asyncio
from collections.abc import AsyncGenerator
from weakref import WeakValueDictionary

from sherlock_infer.engines import Completion
from sherlock_infer.engines.turns import Turns

_Stream = AsyncGenerator[str | Completion, None]
_TURNS: WeakValueDictionary[tuple[int, str], Turns] = WeakValueDictionary()
"""By event loop and URL, because the generator and the verifier may be one server."""
_ENDINGS: set[asyncio.Task[None]] = set()


async def alone(url: str, caller: str, stream: _Stream) -> _Stream:
    turns = _TURNS.setdefault((id(asyncio.get_running_loop()), url), Turns(1))
    await turns.acquire(caller)
    first = asyncio.ensure_future(anext(stream))

    async def end() -> None:
        # Until it has replied, an abandoned call may still be in the server's queue.
        try:
            await asyncio.gather(first, return_exceptions=True)
            await stream.aclose()
        finally:
            turns.release(caller)

    try:
        yield await asyncio.shield(first)
        async for item in stream:
            yield item
    finally:
        _ENDINGS.add(ending := asyncio.create_task(end()))
        ending.add_done_callback(_ENDINGS.discard)
