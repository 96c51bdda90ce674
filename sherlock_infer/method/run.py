"""One question in progress: the loop's steps on live models, and the events that they emit."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sherlock_infer.answers import sections
from sherlock_infer.checkers import Checker, Report
from sherlock_infer.core import events
from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.method.asking import FieldWriter, fields_among
from sherlock_infer.method.checking import Checking
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.repair import doubted_fields, smallest_repair
from sherlock_infer.method.selection import is_greedy
from sherlock_infer.method.stopping import checkers_for
from sherlock_infer.method.writing import set_answer, set_text, write_attempt
from sherlock_infer.profiles import prompts
from sherlock_infer.schemas.pointers import ABSENT
from sherlock_infer.schemas.questions import FieldQuestion
from sherlock_infer.schemas.reading import fields_in, json_within, parsed

Writer = Callable[[Attempt, Sampling, Callable[[str], None]], Awaitable[None]]
"""Fills in an attempt, and streams its text."""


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
    _evidence: dict[str, str] = field(default_factory=dict)
    """Text from the image: for the whole answer under "", and for fields by pointer."""

    async def first_attempt(self) -> Attempt:
        if self.question.draft is None:
            return await self._write(Attempt(), self._afresh(), self.plan.temperature)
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
        attempt = Attempt(kind="correction", round=draft.round + 1)
        temperature, evidence = self.plan.correction_temperature, self._evidence.get("", "")
        shows_evidence = evidence and ("text" in draft.objectors or not self.plan.rereads)
        is_reviewed = bool(draft.review and draft.review.critique)
        asked_afresh = any(each.fresh for each in self.attempts)
        is_piecemeal = (
            self.plan.json_schema is not None and fields_in(draft.answer) and not is_reviewed
        )
        doubted = doubted_fields(draft, self.plan) if is_piecemeal else []
        is_whole = any(each.verdict == "no" and not each.field for each in draft.findings)
        repairs = draft if doubted or (is_piecemeal and is_whole) else None
        # An untrained model copies a draft that it is shown, even against the evidence.
        if repairs and (
            fields := fields_among(self.plan.field_questions, [""] if is_whole else doubted)
        ):
            attempt.fresh, write = (
                True,
                self._by_field(fields, parsed(draft.answer), self._evidence),
            )
            if asked_afresh and draft.is_rejected:  # The same questions would get the same answers.
                temperature = temperature or self.plan.sample_temperature
        elif shows_evidence and not (
            self.plan.trained or draft.is_rejected or is_reviewed or asked_afresh
        ):
            attempt.fresh, write = True, self._afresh(self._evidence, f"{draft.text}\n{evidence}")
        else:
            notes = [
                finding.note
                for finding in draft.findings
                if finding.verdict == "no" or (finding.checker == "verifier" and not finding.failed)
            ]
            shown = (draft.text, "\n".join(notes), evidence if shows_evidence else "")
            write = self._whole(
                prompts.correction_prompt(self.generator.profile, self._asked, *shown)
            )
        return await self._write(attempt, write, temperature, repairs)

    async def sample(self) -> Attempt:
        return await self._write(
            Attempt(kind="sample"), self._afresh(), self.plan.sample_temperature
        )

    async def ask_second_opinion(self) -> None:
        """Put the plain question again, in whichever way the first attempt did not."""
        first, profile = self.attempts[0], self.generator.profile
        sampling = self._sampling(profile.sample_temperature if is_greedy(first, self.plan) else 0)
        sampling = replace(sampling, seed=sampling.seed or 0)  # A greedy request stays repeatable.
        self.second_opinion = opinion = Attempt(kind="second_opinion")
        await self._afresh(self._evidence)(opinion, sampling, _ignore)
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
        self, attempt: Attempt, write: Writer, temperature: float, repairs: Attempt | None = None
    ) -> Attempt:
        """Of a JSON answer that `repairs` another, only what was called for is kept."""
        index, sampling = len(self.attempts), self._sampling(temperature)
        self.attempts.append(attempt)
        self.emit(events.AttemptStarted(index, attempt.round, attempt.kind))
        try:
            await write(attempt, sampling, lambda piece: self.emit(events.Text(index, piece)))
            if repairs and attempt.finish_reason == "stop" and fields_in(attempt.answer):
                doubted, attempt.finish_reason = doubted_fields(repairs, self.plan), "cancelled"
                answer, attempt.rewrote = await smallest_repair(
                    repairs, attempt, doubted, self._checking.passes_rules
                )
                set_answer(attempt, answer)
                attempt.finish_reason = "stop"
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
        self._evidence |= report.field_evidence | ({"": report.evidence} if report.evidence else {})
        if (index := self.index(attempt)) is not None:
            if report.review:
                self.emit(events.Reviewed(index, report.review))
            else:
                for finding in report.findings:
                    self.emit(events.Found(index, finding))

    @property
    def _checking(self) -> Checking:
        return Checking(self.checkers, self.question, self.plan, self.session)

    @property
    def _asked(self) -> Question:
        return prompts.with_schema(self.generator.profile, self.question, self.plan.json_schema)

    def _afresh(self, evidence: Mapping[str, str] | None = None, guess: str = "") -> Writer:
        """The plain question, with no draft."""
        if self.plan.field_questions:
            return self._by_field(self.plan.field_questions, {}, evidence or {})
        if not evidence:
            return self._whole(prompts.direct_prompt(self.generator.profile, self._asked))
        prompt = prompts.evidence_prompt(self.generator.profile, self._asked, evidence.get("", ""))
        return self._whole(replace(prompt, guess=guess))

    def _whole(self, prompt: Prompt) -> Writer:
        return lambda attempt, sampling, on_text: write_attempt(
            attempt, self.generator, prompt, sampling, self.session, self.question.text, on_text
        )

    def _by_field(
        self, fields: Sequence[FieldQuestion], start_from: Any, evidence: Mapping[str, str]
    ) -> Writer:
        return FieldWriter(
            self.generator, self.question, self.session, fields, start_from, evidence
        )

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
