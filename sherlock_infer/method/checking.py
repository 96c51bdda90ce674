"""Puts an attempt to the checkers. None of the optional ones can fail a request."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from sherlock_infer.checkers import Checker, Report
from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding
from sherlock_infer.engines import Session
from sherlock_infer.errors import SherlockError
from sherlock_infer.method.plan import Plan
from sherlock_infer.schemas.pointers import value_at
from sherlock_infer.schemas.questions import fixed_values
from sherlock_infer.schemas.reading import parsed

CHECK_SECONDS = 60.0
"""For a checker that is not a model."""


@dataclass(frozen=True)
class Checking:
    checkers: Mapping[str, Checker]
    question: Question
    plan: Plan
    session: Session

    async def ask(
        self, name: str, attempt: Attempt, on_text: Callable[[str], None] = lambda _: None
    ) -> Report:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(None if name == "verifier" else CHECK_SECONDS):
                report = await self.checkers[name].check(
                    attempt, self.question, self.session, on_text
                )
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
        kept = [each for each in report.findings if not self._misses_a_choice(attempt, each)]
        return replace(report, findings=kept)

    async def against_schema(self, attempt: Attempt) -> Report:
        if (schema := self.plan.json_schema) is None:
            return Report([])
        if attempt.finish_reason != "stop":
            note = f"The answer was cut off before its end (max_tokens is {self.plan.max_tokens})."
            return Report([Finding(checker="schema", verdict="no", note=note)])
        attempt.finish_reason = "cancelled"  # If this is interrupted, it must never be returned.
        findings = await asyncio.to_thread(schema_findings, attempt.answer, schema)
        attempt.finish_reason = "stop"
        if not findings and self.plan.repair_rounds:
            findings = [Finding(checker="schema", verdict="yes", note="It fits the schema.")]
        return Report(findings)

    async def passes_rules(self, answer: str) -> bool:
        """Whether the schema and the user's own checkers would let this answer through."""
        trial = Attempt(text=answer, answer=answer)
        trial.findings += (await self.against_schema(trial)).findings
        for name in self.plan.checkers:
            if name not in ("text", "verifier") and not trial.objectors:
                trial.findings += (await self.ask(name, trial)).findings
        return not trial.objectors

    def _misses_a_choice(self, attempt: Attempt, finding: Finding) -> bool:
        """A value from the schema's own list need not be printed."""
        if finding.checker != "text" or finding.verdict != "no":
            return False
        value = value_at(parsed(attempt.answer), finding.field or "")
        return value in fixed_values(self.plan.json_schema)
