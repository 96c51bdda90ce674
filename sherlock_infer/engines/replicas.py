"""Several copies of one model as one engine."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.errors import EngineError, EngineUnavailable

RECHECK_SECONDS = 1.0


@dataclass(eq=False)
class _Replica:
    engine: Engine
    active: int = 0
    last_chosen: int = 0
    recovery: asyncio.Task[None] | None = None
    """Waits for it to be healthy again."""

    @property
    def is_down(self) -> bool:
        return self.recovery is not None and not self.recovery.done()

    def mark_down(self) -> None:
        if not self.is_down:
            self.recovery = asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        while not await self.engine.healthy():  # noqa: ASYNC110 (a server can only be polled)
            await asyncio.sleep(RECHECK_SECONDS)


class Replicas:
    """A session starts on the least busy replica and stays there, where its image is cached."""

    def __init__(self, engines: Sequence[Engine], absent: Sequence[Engine] = ()) -> None:
        enforces_json = all(engine.info.enforces_json for engine in engines)
        self.info = replace(engines[0].info, enforces_json=enforces_json)
        self._replicas = [_Replica(engine) for engine in (*engines, *absent)]
        self._homes: WeakKeyDictionary[Session, _Replica] = WeakKeyDictionary()
        self._clock = itertools.count(1)
        for replica in self._replicas[len(engines) :]:
            replica.mark_down()

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        untried = list(self._replicas)
        begun, crashes = False, 0
        while True:
            replica = self._choose(session, untried)
            untried.remove(replica)
            replica.active += 1
            try:
                async with aclosing(replica.engine.generate(prompt, sampling, session)) as stream:
                    async for item in stream:
                        begun = True
                        yield item
                return
            except EngineError as error:
                replica.mark_down()
                # A prompt that has brought two replicas down must not be shown to the rest.
                crashes += not isinstance(error, EngineUnavailable)
                if begun or crashes == 2 or not untried:
                    raise
            finally:
                replica.active -= 1

    async def healthy(self) -> bool:
        checks = [asyncio.create_task(replica.engine.healthy()) for replica in self._replicas]
        try:
            for check in asyncio.as_completed(checks):  # One that hangs does not delay the answer.
                if await check:
                    return True
            return False
        finally:
            for task in checks:
                task.cancel()

    async def aclose(self) -> None:
        for replica in self._replicas:
            if replica.recovery:
                replica.recovery.cancel()
        await asyncio.gather(*(replica.engine.aclose() for replica in self._replicas))

    def _choose(self, session: Session, untried: list[_Replica]) -> _Replica:
        home = self._homes.get(session)
        if home is None or home.is_down or home not in untried:
            home = min(untried, key=lambda each: (each.is_down, each.active, each.last_chosen))
            home.last_chosen = next(self._clock)
            self._homes[session] = home
        return home
