"""Asks about each part of a document, several at once, and tells of the work in page order."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from sherlock_infer.core import events
from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Attempt, Trace
from sherlock_infer.errors import DeadlineExceeded, InputError, SherlockError
from sherlock_infer.method.parts import Part
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.run import Run
from sherlock_infer.method.solve import solve

_CALLS_AT_ONCE = 16


@dataclass(frozen=True)
class Reading:
    """What the method made of one part. Its trace's indexes are already those of the whole."""

    part: Part
    trace: Trace
    chosen: Attempt


@dataclass
class Reader:
    """`run` is the whole question's. It collects every part's attempts and events."""

    run: Run
    mode: Mode
    deadline: float | None
    started: float = field(default_factory=time.perf_counter)

    async def read(self, parts: list[Part], plan: Plan, *, may_split: bool = True) -> list[Reading]:
        """Every page is answered, or the error names the first that was not."""
        slots = asyncio.Semaphore(max(1, _CALLS_AT_ONCE // max(plan.samples, 2)))
        waiting, readings = deque(self._start(part, plan, slots) for part in parts), []
        try:
            while waiting:
                part = waiting[0].part
                try:
                    readings.append(await self._follow(waiting[0]))
                    waiting.popleft()
                except SherlockError as error:
                    if not (isinstance(error, InputError) and len(part.pages) > 1 and may_split):
                        raise self._naming(part, error) from None
                    waiting.popleft()  # The backend takes fewer images or tokens than that.
                    halves = part.split((len(part.pages) + 1) // 2)
                    waiting.extendleft([self._start(half, plan, slots) for half in halves][::-1])
        finally:
            for work in waiting:
                work.task.cancel()
            await asyncio.gather(*(work.task for work in waiting), return_exceptions=True)
        return readings

    def _start(self, part: Part, plan: Plan, slots: asyncio.Semaphore) -> "_Work":
        told, whole = asyncio.Queue[events.Event | None](), self.run
        run = Run(
            whole.generator, whole.checkers, part.question, plan, whole.session, told.put_nowait
        )

        async def answer() -> Trace:
            async with slots:
                spent = time.perf_counter() - self.started
                left = None if self.deadline is None else max(0, self.deadline - spent)
                return await solve(run, self.mode, left)

        task = asyncio.create_task(answer())
        task.add_done_callback(lambda _: told.put_nowait(None))
        return _Work(part, task, told)

    async def _follow(self, work: "_Work") -> Reading:
        part, record, first = work.part, self.run.attempts, len(self.run.attempts)
        finished: dict[int, Attempt] = {}
        while event := await work.events.get():
            self.run.emit(part.event(event, first))
            if isinstance(event, events.AttemptFinished):
                finished[event.index] = event.attempt
        try:
            trace = work.task.result()
            finished |= enumerate(trace.attempts)
        finally:  # An attempt that failed has been told of, so it keeps its index.
            record += [part.attempt(finished[index]) for index in sorted(finished)]
        opinion = trace.second_opinion and part.attempt(trace.second_opinion)
        if opinion and part.name and record[first + trace.chosen].kind != "second_opinion":
            self.run.add(opinion)  # A trace has a place for only one.
        tally = trace.tally and [
            votes.model_copy(update={"attempts": [first + at for at in votes.attempts]})
            for votes in trace.tally
        ]
        fields = trace.fields and {
            pointer: each.model_copy(update={"regions": part.regions(each.regions)})
            for pointer, each in trace.fields.items()
        }
        changes = {"chosen": first + trace.chosen, "tally": tally, "fields": fields}
        trace = trace.model_copy(
            update=changes | {"second_opinion": None if part.name else opinion}
        )
        return Reading(part, trace, record[trace.chosen])

    def _naming(self, part: Part, error: SherlockError) -> SherlockError:
        if part.name and isinstance(error, DeadlineExceeded):
            error.args = (
                f"Time ran out at {part.name}, after {self.deadline:g} s. "
                "Allow a longer deadline, or choose fewer `pages`.",
            )
        elif part.name:
            error.args = (f"{error} (This was at {part.name}.)",)
        return error


@dataclass(frozen=True)
class _Work:
    part: Part
    task: asyncio.Task[Trace]
    events: asyncio.Queue[events.Event | None]
