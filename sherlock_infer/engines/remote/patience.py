"""Waits out a backend's rate limit, for work that has no client to pass the refusal on to."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.errors import RateLimited

MOST_SECONDS = 3600.0
"""That one call waits in all. A longer limit is a spent quota, and the run can be resumed."""


class Patient:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.info = engine, engine.info

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        waited, begun = 0.0, False
        while True:
            try:
                async with aclosing(self.engine.generate(prompt, sampling, session)) as stream:
                    async for item in stream:
                        begun = True
                        yield item
                return
            except RateLimited as error:
                backoff = min(max(waited, 1), 60)
                pause = backoff if error.retry_after is None else error.retry_after
                if begun or waited + pause > MOST_SECONDS:
                    raise
                # Spread out, so that the calls that were refused together do not return together.
                pause = max(pause, 0.1) * random.uniform(1, 1.2)
                logging.getLogger(__name__).warning("Waiting %.1f s. %s", pause, error)
            await asyncio.sleep(pause)
            waited += pause

    async def healthy(self) -> bool:
        return await self.engine.healthy()

    async def aclose(self) -> None:
        await self.engine.aclose()
