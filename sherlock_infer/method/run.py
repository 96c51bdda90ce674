"""One question in progress: the loop's steps on live models, and the events that they emit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from sherlock_infer.answers import sections
from sherlock_infer.checkers import Checker, Report
from sherlock_infer.core import events
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.method.checking import Checking
from sherlock_infer.method.fields.repair import keep_smallest_repair, parts_to_repair
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.selection import is_greedy
from sherlock_infer.method.stopping import checkers_for
from sherlock_infer.method.writers import Writer, Writers
from sherlock_infer.method.writing import set_text
from sherlock_infer.schemas.pointers import ABSENT
from sherlock_infer.schemas.reading import json_within, parsed


@dataclass
class Run:
    generator: Model
    checkers: Mapping[str, Checker]
    """`verifier` is the critic, if the plan has one."""
    question: Question
    plan: Plan
    session: Session
    emit: Callable[[events.Event], None]
    attempts: list[Attempt] = field(default_factory=list)
    second_opinion: Attempt | None = None

    def __post_init__(self) -> None:
        self._writers = Writers(self.generator, self.question, self.plan, self.session)
        self._checking = Checking(self.checkers, self.question, self.plan, self.session)

    async def first_attempt(self) -> Attempt:
        if self.question.draft is None:
            return await self._write(Attempt(), self._writers.plain(), self.plan.temperature)
        draft, text = Attempt(kind="draft"), self.question.draft.strip()
        set_text(draft, text)
        if self.plan.json_schema is not None:  # Tags inside JSON are text.
            draft.answer = json_within(draft.answer if parsed(text) is ABSENT else text)
        return await self._add_checked(draft)

    async def check(self, attempt: Attempt) -> None:
        for name in checkers_for(attempt, self.plan):
            await self._ask_checker(name, attempt)

    async def correct(self, draft: Attempt) -> Attempt:
        if self.plan.has_critic:
            await self._ask_checker("verifier", draft)
        asked_afresh = any(each.fresh for each in self.attempts)
        write, is_fresh = self._writers.correction(draft, asked_afresh)
        temperature = self.plan.correction_temperature
        if is_fresh and asked_afresh and draft.is_rejected:  # Greedy would only repeat itself.
            temperature = temperature or self.plan.sample_temperature
        attempt = Attempt(kind="correction", round=draft.round + 1, fresh=is_fresh)
        return await self._write(attempt, write, temperature, draft)

    async def sample(self) -> Attempt:
        return await self._write(
            Attempt(kind="sample"), self._writers.plain(), self.plan.sample_temperature
        )

    async def ask_second_opinion(self) -> None:
        """Put the plain question again, in whichever way the first attempt did not."""
        first, profile = self.attempts[0], self.generator.profile
        sampling = self._sampling(profile.sample_temperature if is_greedy(first, self.plan) else 0)
        sampling = replace(sampling, seed=sampling.seed or 0)  # A greedy request stays repeatable.
        self.second_opinion = opinion = Attempt(kind="second_opinion")
        await self._writers.with_evidence()(opinion, sampling, _ignore)
        self._record(opinion, await self._checking.against_schema(opinion))
        if first.kind == "draft":  # It may be returned in the draft's place.
            await self.check(opinion)

    async def merge(self, answer: str) -> Attempt:
        last = max(each.round for each in self.attempts)
        return await self._add_checked(
            Attempt(kind="merged", round=last, text=answer, answer=answer, rewrote=[])
        )

    def add(self, attempt: Attempt) -> None:
        """Put an attempt that is already written into the record."""
        index = len(self.attempts)
        self.attempts.append(attempt)
        self.emit(events.AttemptStarted(index, attempt.round, attempt.kind))
        self.emit(events.Text(index, attempt.text))
        self.emit(events.AttemptFinished(index, attempt.model_copy()))

    def index(self, attempt: Attempt) -> int | None:
        return next((at for at, each in enumerate(self.attempts) if each is attempt), None)

    async def _write(
        self, attempt: Attempt, write: Writer, temperature: float, draft: Attempt | None = None
    ) -> Attempt:
        index, sampling = len(self.attempts), self._sampling(temperature)
        self.attempts.append(attempt)
        self.emit(events.AttemptStarted(index, attempt.round, attempt.kind))
        try:
            await write(attempt, sampling, lambda piece: self.emit(events.Text(index, piece)))
            if draft and parts_to_repair(draft, self.plan):
                await keep_smallest_repair(draft, attempt, self.plan, self._checking.passes_rules)
        finally:
            self.emit(events.AttemptFinished(index, attempt.model_copy()))
        self._record(attempt, await self._checking.against_schema(attempt))
        return attempt

    async def _add_checked(self, attempt: Attempt) -> Attempt:
        self.add(attempt)
        self._record(attempt, await self._checking.against_schema(attempt))
        return attempt

    async def _ask_checker(self, name: str, attempt: Attempt) -> None:
        index = self.index(attempt)

        def on_text(piece: str) -> None:
            if index is not None:
                self.emit(events.Text(index, piece, "review"))

        self._record(attempt, await self._checking.ask(name, attempt, on_text))

    def _record(self, attempt: Attempt, report: Report) -> None:
        attempt.findings = [*attempt.findings, *report.findings]
        attempt.review = report.review or attempt.review
        self._writers.evidence |= report.field_evidence | (
            {"": report.evidence} if report.evidence else {}
        )
        if (index := self.index(attempt)) is not None:
            if report.review:
                self.emit(events.Reviewed(index, report.review))
            else:
                for finding in report.findings:
                    self.emit(events.Found(index, finding))

    def _sampling(self, temperature: float) -> Sampling:
        plan = self.plan
        seed = plan.seed if temperature else None
        return Sampling(
            max_tokens=plan.max_tokens,
            temperature=temperature,
            top_p=plan.top_p if temperature else 1.0,
            seed=None if seed is None else (seed + len(self.attempts)) % 2**63,
            stop=(sections.CLOSE_CONCLUSION,) if plan.json_schema is None else (),
            logprobs=True,
            json_schema=plan.json_schema,
            asked_for=plan.asked_for,
        )


def _ignore(piece: str) -> None:
    pass
