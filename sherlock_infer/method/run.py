"""One question in progress: the loop's steps on live models, and the events that they emit."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from sherlock_infer.answers import sections
from sherlock_infer.checkers import Checker, Report
from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.core import events
from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt, Finding
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SherlockError
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.selection import is_greedy
from sherlock_infer.method.stopping import checkers_for
from sherlock_infer.method.writing import set_text, write_attempt
from sherlock_infer.profiles import prompts

CHECK_SECONDS = 60.0
"""For a checker that is not a model."""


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
    _evidence: str = ""

    async def first_attempt(self) -> Attempt:
        if self.question.draft is None:
            return await self._write(Attempt(), self._plain_prompt(), self.plan.temperature)
        draft = Attempt(kind="draft")
        set_text(draft, self.question.draft)
        self.add(draft)
        if (schema := self.plan.json_schema) is not None:
            self._record(draft, Report(schema_findings(draft.answer, schema)))
        return draft

    async def check(self, attempt: Attempt) -> None:
        for name in checkers_for(attempt, self.plan):
            await self._ask_checker(name, attempt)

    async def correct(self, draft: Attempt) -> Attempt:
        if self.plan.has_critic:
            await self._ask_checker("verifier", draft)
        attempt = Attempt(kind="correction", round=draft.round + 1)
        notes = [
            finding.note
            for finding in draft.findings
            if finding.verdict == "no" or (finding.checker == "verifier" and not finding.failed)
        ]
        shows_evidence = self._evidence and ("text" in draft.objectors or not self.plan.rereads)
        has_critique = draft.is_rejected or (draft.review and draft.review.critique)
        asked_afresh = any(each.fresh for each in self.attempts)
        if shows_evidence and not (self.plan.trained or has_critique or asked_afresh):
            # An untrained model copies a draft that it is shown, even against the evidence.
            guess = f"{draft.text}\n{self._evidence}"
            attempt.fresh, prompt = True, replace(self._evidence_prompt(), guess=guess)
        else:
            evidence = self._evidence if shows_evidence else ""
            prompt = prompts.correction_prompt(
                self.generator.profile, self.question, draft.text, "\n".join(notes), evidence
            )
        return await self._write(attempt, prompt, self.plan.correction_temperature)

    async def sample(self) -> Attempt:
        temperature = self.plan.sample_temperature
        return await self._write(Attempt(kind="sample"), self._plain_prompt(), temperature)

    async def ask_second_opinion(self) -> None:
        """Put the plain question again, in whichever way the first attempt did not."""
        first, profile = self.attempts[0], self.generator.profile
        sampling = self._sampling(profile.sample_temperature if is_greedy(first, self.plan) else 0)
        sampling = replace(sampling, seed=sampling.seed or 0)  # A greedy request stays repeatable.
        prompt = self._evidence_prompt() if self._evidence else self._plain_prompt()
        self.second_opinion = opinion = Attempt(kind="second_opinion")
        await write_attempt(
            opinion, self.generator, prompt, sampling, self.session, self.question.text, _ignore
        )
        if first.kind == "draft":  # It may be returned in the draft's place.
            await self.check(opinion)

    def add(self, attempt: Attempt) -> None:
        """Put an attempt that is already written into the record."""
        index = len(self.attempts)
        self.attempts.append(attempt)
        self.emit(events.AttemptStarted(index, attempt.round, attempt.kind))
        self.emit(events.Text(index, attempt.text))
        self.emit(events.AttemptFinished(index, attempt.model_copy()))

    def index(self, attempt: Attempt) -> int | None:
        return next((at for at, each in enumerate(self.attempts) if each is attempt), None)

    async def _write(self, attempt: Attempt, prompt: Prompt, temperature: float) -> Attempt:
        index, sampling = len(self.attempts), self._sampling(temperature)
        self.attempts.append(attempt)
        self.emit(events.AttemptStarted(index, attempt.round, attempt.kind))
        try:
            await write_attempt(
                attempt,
                self.generator,
                prompt,
                sampling,
                self.session,
                self.question.text,
                lambda piece: self.emit(events.Text(index, piece)),
            )
        finally:
            self.emit(events.AttemptFinished(index, attempt.model_copy()))
        return attempt

    async def _ask_checker(self, name: str, attempt: Attempt) -> None:
        index, started = self.index(attempt), time.perf_counter()

        def on_text(piece: str) -> None:
            if index is not None:
                self.emit(events.Text(index, piece, "review"))

        checker = self.checkers[name]
        try:
            async with asyncio.timeout(None if name == "verifier" else CHECK_SECONDS):
                report = await checker.check(attempt, self.question, self.session, on_text)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # Short of this, no checker may end a request.
            # A stranger's message may hold a secret, or quote the answer.
            cause = str(error) if isinstance(error, SherlockError) else type(error).__name__
            logging.getLogger(__name__).warning("The checker %s failed: %s", name, cause)
            note = f"The check failed: {cause}"
            report = Report([Finding(checker=name, note=note, failed=True)])
        if not report.review:
            attempt.check_seconds += time.perf_counter() - started
        self._record(attempt, report)

    def _record(self, attempt: Attempt, report: Report) -> None:
        attempt.findings = [*attempt.findings, *report.findings]
        attempt.review = report.review or attempt.review
        self._evidence = report.evidence or self._evidence
        if (index := self.index(attempt)) is not None:
            if report.review:
                self.emit(events.Reviewed(index, report.review))
            else:
                for finding in report.findings:
                    self.emit(events.Found(index, finding))

    def _plain_prompt(self) -> Prompt:
        return prompts.direct_prompt(self.generator.profile, self.question)

    def _evidence_prompt(self) -> Prompt:
        return prompts.evidence_prompt(self.generator.profile, self.question, self._evidence)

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
