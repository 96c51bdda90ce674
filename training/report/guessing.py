"""Lets an engine speculate a stage's answers from the last stage's, which differ little."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, Engine, Sampling, Session

Guesses = dict[tuple[str, ...], str]


class GuessingEngine:
    """Guesses that a prompt gets the reply that it got last time. Only the speed depends on it."""

    def __init__(self, engine: Engine, guesses: Guesses) -> None:
        self._engine, self._guesses, self.info = engine, guesses, engine.info

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        key = (prompt.turns[-1].text, prompt.prefill, *(image.digest for image in prompt.images))
        prompt = replace(prompt, guess=self._guesses.get(key, prompt.guess))
        async with aclosing(self._engine.generate(prompt, sampling, session)) as stream:
            async for item in stream:
                if isinstance(item, Completion):
                    self._guesses[key] = item.text.strip()
                yield item

    async def healthy(self) -> bool:
        return await self._engine.healthy()

    async def aclose(self) -> None:
        await self._engine.aclose()
