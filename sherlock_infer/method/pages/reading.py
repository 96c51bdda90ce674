"""Asks about each part of a document, several at once, and tells of the work in page order."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sherlock_infer.checkers import Checker
from sherlock_infer.core import events
from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Attempt, StopReason, Trace
from sherlock_infer.errors import DeadlineExceeded, InputError, SchemaMismatch, SherlockError
from sherlock_infer.method.pages.parts import Part
from sherlock_infer.method.pages.standing import denies
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.run import Run
from sherlock_infer.method.solve import solve
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.schemas.partial import for_some_pages, has_parts
from sherlock_infer.schemas.reading import fields_in, json_within, parsed

_CALLS_AT_ONCE = 16
_OF_PARTS = ("text", "verifier")


@dataclass(frozen=True)
class Reading:
    """What the method made of one part. Its trace's indexes are already those of the whole."""

    part: Part
    trace: Trace
    chosen: Attempt

    @property
    def value(self) -> Any:
        """`ABSENT` unless the answer is JSON, fenced or not."""
        answer = self.chosen.answer
        return parsed(json_within(answer) if answer.startswith("```") else answer)


@dataclass
class Reader:
    """`run` is the whole question's. It collects every part's attempts and events."""

    run: Run
    mode: Mode
    deadline: float | None
    started: float = field(default_factory=time.perf_counter)
    reasons: set[StopReason] = field(default_factory=set)

    @cached_property
    def wants_json(self) -> bool:
        """Each part then gives a share of the answer, which no draft or rule is about."""
        if (schema := self.run.plan.json_schema) is None:
            return bool(fields_in(self.run.question.draft or ""))
        return has_parts(schema)

    @property
    def own_checkers(self) -> tuple[str, ...]:
        return tuple(name for name in self.run.plan.checkers if name not in _OF_PARTS)

    async def check_whole(self, attempt: Attempt) -> None:
        """The user's own checkers judge a merged answer. The others have seen its parts."""
        plan = replace(self.run.plan, checkers=self.own_checkers)
        await replace(self.run, plan=plan).check(attempt)

    async def read(self, parts: list[Part]) -> list[Reading]:
        """Every page is answered, or the error names the first that was not."""
        slots = asyncio.Semaphore(max(1, _CALLS_AT_ONCE // max(self.run.plan.samples, 2)))
        waiting, readings = deque(self._start(part, slots) for part in parts), []
        try:
            while waiting:
                part, halves = waiting[0].part, []
                try:
                    readings.append(await self._follow(waiting[0]))
                except SherlockError as error:
                    if isinstance(error, InputError) and len(part.pages) > 1:
                        # The backend takes fewer images or tokens than that.
                        halves = part.split((len(part.pages) + 1) // 2)
                    elif not (part.name and _says_not_here(error)):
                        raise self._naming(part, error) from None
                waiting.popleft()
                waiting.extendleft([self._start(half, slots) for half in halves][::-1])
        finally:
            await _cancel(*waiting)
        return readings

    async def revise(self, reading: Reading, rules: Checker, rounds: int) -> Reading:
        """Goes on from a part's answer, which must now satisfy `rules` too."""
        plan = self._plan_of_parts
        checkers = (*(name for name in plan.checkers if name == "text"), "document")
        plan = replace(plan, samples=0, answers_first=True, rereads=False, has_critic=False)
        as_first = {"kind": "answer", "round": 0, "rewrote": None, "findings": [], "review": None}
        work = self._start(
            reading.part,
            asyncio.Semaphore(),
            plan=replace(plan, checkers=checkers, rounds=rounds),
            checkers={**self.run.checkers, "document": rules},
            attempts=[reading.chosen.model_copy(update=as_first)],
        )
        try:
            revised = await self._follow(work, carried=1)
        finally:
            await _cancel(work)
        if revised.chosen.answer == reading.chosen.answer:
            return reading
        for pointer, result in (fields := revised.trace.fields or {}).items():
            if (old := (reading.trace.fields or {}).get(pointer)) and old.value == result.value:
                fields[pointer] = old
        return revised

    @cached_property
    def _plan_of_parts(self) -> Plan:
        plan, keeps_keys = self.run.plan, self.run.generator.engine.info.enforces_json

        def relaxed(schema: Schema) -> Schema:
            return for_some_pages(schema, keeps_keys=keeps_keys)

        return replace(
            plan,
            checkers=tuple(name for name in plan.checkers if name in _OF_PARTS),
            json_schema=plan.json_schema and relaxed(plan.json_schema),
            field_questions=tuple(
                replace(each, schema=relaxed(each.schema)) for each in plan.field_questions
            ),
        )

    def _start(self, part: Part, slots: asyncio.Semaphore, **changes: Any) -> "_Work":
        """`changes` are to the fields of its `Run`."""
        told, whole = asyncio.Queue[events.Event | None](), self.run
        own: dict[str, Any] = {"checkers": whole.checkers, "plan": whole.plan}
        question = part.question
        if part.name and (self.wants_json or changes):
            question, own["plan"] = replace(question, draft=None), self._plan_of_parts
        run = _PartRun(
            whole.generator,
            question=question,
            session=whole.session,
            emit=told.put_nowait,
            **own | changes,
        )

        async def answer() -> Trace:
            async with slots:
                spent = time.perf_counter() - self.started
                left = None if self.deadline is None else max(0, self.deadline - spent)
                return await solve(run, self.mode, left)

        task = asyncio.create_task(answer())
        task.add_done_callback(lambda _: told.put_nowait(None))
        return _Work(part, run, task, told)

    async def _follow(self, work: "_Work", carried: int = 0) -> Reading:
        """The first `carried` of its attempts are in the record already."""
        part, record, first = work.part, self.run.attempts, len(self.run.attempts) - carried
        finished: dict[int, Attempt] = {}
        while event := await work.events.get():
            if not isinstance(event, events.Result) and event.index >= carried:
                self.run.emit(part.event(event, first))
            if isinstance(event, events.AttemptFinished):
                finished[event.index] = event.attempt  # Once told of, it keeps its index.
        finished |= enumerate(work.run.attempts)
        record += [part.attempt(finished[index]) for index in sorted(finished)[carried:]]
        if (opinion := work.run.second_opinion) and not part.name:
            self.run.second_opinion = part.attempt(opinion)
        elif opinion and work.run.index(opinion) is None:
            self.run.add(part.attempt(opinion))  # A trace has a place for only one.
        trace = work.task.result()
        self.reasons.add(trace.stop_reason)
        tally = trace.tally and [
            votes.model_copy(update={"attempts": [first + at for at in votes.attempts]})
            for votes in trace.tally
        ]
        fields = trace.fields and {
            pointer: each.model_copy(update={"regions": part.regions(each.regions)})
            for pointer, each in trace.fields.items()
        }
        changes = {"chosen": first + trace.chosen, "tally": tally, "fields": fields}
        chosen = part.attempt(trace.attempts[trace.chosen])
        return Reading(part, trace.model_copy(update=changes), chosen)

    def _naming(self, part: Part, error: SherlockError) -> SherlockError:
        if part.name and isinstance(error, DeadlineExceeded):
            error.args = (
                f"Time ran out at {part.name}, after {self.deadline:g} s. "
                "Allow a longer deadline, or choose fewer `pages`.",
            )
        elif part.name:
            error.args = (f"{error} (This was at {part.name}.)",)
        return error


class _PartRun(Run):
    async def first_attempt(self) -> Attempt:
        """A revision starts from the answer that it was handed."""
        return self.attempts[0] if self.attempts else await super().first_attempt()


@dataclass(frozen=True)
class _Work:
    part: Part
    run: Run
    task: asyncio.Task[Trace]
    events: asyncio.Queue[events.Event | None]


async def _cancel(*works: _Work) -> None:
    for work in works:
        work.task.cancel()
    await asyncio.gather(*(work.task for work in works), return_exceptions=True)


def _says_not_here(error: SherlockError) -> bool:
    """A model that was asked for JSON may say in words that these pages have none of it."""
    return isinstance(error, SchemaMismatch) and "{" not in error.text and denies(error.text)
