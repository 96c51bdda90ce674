import asyncio
import inspect


async def until(condition, seconds=60):
    """Polls a plain or async function. The limit only keeps a broken test from hanging."""
    async with asyncio.timeout(seconds):
        while True:
            outcome = condition()
            if await outcome if inspect.isawaitable(outcome) else outcome:
                return
            await asyncio.sleep(0.02)
