"""Lets one question's arms share identical calls, while each pays as if it had run alone."""

import time
from collections.abc import AsyncGenerator, Callable, Hashable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from sherlock_infer.checkers import Checker, Report
from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt, Trace, Usage
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.evaluation.arms import Arm
from sherlock_infer.sherlock import Sherlock


@dataclass
class _Call:
    items: list[str | Completion] = field(default_factory=list)
    first_token_seconds: float = 0.0
    seconds: float = 0.0
    overlapped: bool = False


@dataclass
class _Bill:
    """What one arm was spared."""

    replays: list[tuple[Usage, float]] = field(default_factory=list)
    """Each replay's own `Usage` object, which finds its attempt or review, and its seconds."""
    first_token_seconds: float | None = None
    reading: tuple[Attempt, float] | None = None
    """The attempt for which the image's text was needed, and the seconds that its cache saved."""


class SharedWork:
    """Runs the arms of one question, one after another."""

    def __init__(self, sherlock: Sherlock, question: Question) -> None:
        self._sherlock = sherlock
        self._question = question
        self._session = Session()
        self._calls: dict[Hashable, _Call] = {}
        self._cold_start: float | None = None
        self._readings: list[float] = []

    async def run(self, arm: Arm) -> Trace:
        sherlock, bill = self._sherlock, _Bill()
        # A vote's samples race, so what each costs depends on the others: they always run.
        calls = {} if not sherlock.plan(arm.strategy).answers_first else self._calls

        def sharing(model: Model) -> Model:
            return replace(model, engine=_SharingEngine(model.engine, calls, bill))

        generator = replace(sherlock.generator, profile=arm.profile_for(sherlock.generator))
        verifier = sharing(sherlock.verifier) if sherlock.verifier else None
        checkers = {
            name: _BilledChecker(checker, self._readings, bill)
            for name, checker in sherlock.checkers.items()
        }
        shared = sherlock.changed(
            generator=sharing(generator), verifier=verifier, checkers=checkers
        )
        trace = await shared.run(self._question, arm.strategy, session=self._session)
        self._charge(trace, bill)
        return trace

    def _charge(self, trace: Trace, bill: _Bill) -> None:
        attempts = [*trace.attempts, *filter(None, [trace.second_opinion])]
        for usage, seconds in bill.replays:
            trace.seconds += seconds
            for attempt in attempts:
                for step in (attempt, attempt.review):
                    if step and step.usage is usage:
                        step.seconds += seconds
        if bill.reading:
            bill.reading[0].check_seconds += bill.reading[1]
            trace.seconds += bill.reading[1]
        # Only the first arm waits for the image to be encoded: the engine caches it for the rest.
        start = bill.first_token_seconds or 0.0
        if self._cold_start is None:
            self._cold_start = start
        trace.seconds += max(0.0, self._cold_start - start)


@dataclass
class _BilledChecker:
    checker: Checker
    readings: list[float]
    """Each arm's seconds for the image's text, which only the first really reads."""
    bill: _Bill

    @property
    def reader(self) -> object:
        """The `text` checker's, by which pages are merged."""
        return getattr(self.checker, "reader", None)

    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        started = time.perf_counter()
        report = await self.checker.check(attempt, question, session, on_text)
        if report.evidence and not self.bill.reading:
            self.readings.append(time.perf_counter() - started)
            self.bill.reading = attempt, max(0.0, self.readings[0] - self.readings[-1])
        return report


class _SharingEngine:
    def __init__(self, engine: Engine, calls: dict[Hashable, _Call], bill: _Bill) -> None:
        self.info = engine.info
        self.healthy = engine.healthy
        self.aclose = engine.aclose
        self._engine = engine
        self._calls = calls
        self._bill = bill
        self._running: list[_Call] = []

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        key = (id(self._engine), prompt.turns, prompt.prefill, repr(sampling))
        if call := self._calls.get(key):
            self._note_start(call)
            for item in call.items:
                yield item if isinstance(item, str) else self._billed(item, call)
            return
        call, started = _Call(), time.perf_counter()
        self._running.append(call)
        for running in self._running:
            running.overlapped |= len(self._running) > 1
        try:
            async with aclosing(self._engine.generate(prompt, sampling, session)) as stream:
                async for item in stream:
                    call.seconds = time.perf_counter() - started
                    if not call.items:
                        call.first_token_seconds = call.seconds
                        self._note_start(call)
                    call.items.append(item)
                    yield item
        finally:
            self._running = [running for running in self._running if running is not call]
        repeatable = sampling.temperature == 0 or sampling.seed is not None
        if repeatable and not call.overlapped:
            self._calls[key] = call

    def _note_start(self, call: _Call) -> None:
        if self._bill.first_token_seconds is None:
            self._bill.first_token_seconds = call.first_token_seconds

    def _billed(self, completion: Completion, call: _Call) -> Completion:
        usage = completion.usage.model_copy()
        self._bill.replays.append((usage, call.seconds))
        return replace(completion, usage=usage)
