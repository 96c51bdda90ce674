"""Chooses how the model is asked: plainly, with evidence, field by field, or with a draft."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.method.fields.asking import FieldWriter
from sherlock_infer.method.fields.repair import parts_to_repair
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.writing import write_attempt
from sherlock_infer.profiles import prompts
from sherlock_infer.schemas.pointers import overlap
from sherlock_infer.schemas.questions import FieldQuestion

Writer = Callable[[Attempt, Sampling, Callable[[str], None]], Awaitable[None]]
"""Fills in an attempt, and streams its text."""


@dataclass
class Writers:
    model: Model
    question: Question
    plan: Plan
    session: Session
    evidence: dict[str, str] = field(default_factory=dict)
    """Text from the image: for the whole answer under "", and for single fields by pointer."""

    def plain(self) -> Writer:
        if self.plan.field_questions:
            return self._by_field(self.plan.field_questions, {})
        return self._whole(prompts.direct_prompt(self.model.profile, self._asked))

    def with_evidence(self, guess: str = "") -> Writer:
        if not self.evidence:
            return self.plain()
        if self.plan.field_questions:
            return self._by_field(self.plan.field_questions, self.evidence)
        prompt = prompts.evidence_prompt(self.model.profile, self._asked, self.evidence[""])
        return self._whole(replace(prompt, guess=guess))

    def correction(self, draft: Attempt, asked_afresh: bool) -> tuple[Writer, bool]:
        """Also whether it is fresh. An untrained model copies a draft that it is shown, even
        against the evidence, so where it can be, it is asked without one."""
        parts = parts_to_repair(draft, self.plan)
        fields = [
            q for q in self.plan.field_questions if any(overlap(q.pointer, at) for at in parts)
        ]
        if fields:
            return self._by_field(fields, self.evidence, draft), True
        is_wanted = "text" in draft.objectors or not self.plan.rereads
        evidence = self.evidence.get("", "") if is_wanted else ""
        has_critique = draft.is_rejected or (draft.review and draft.review.critique)
        if evidence and not (self.plan.trained or has_critique or asked_afresh):
            return self.with_evidence(guess=f"{draft.text}\n{evidence}"), True
        critique = "\n".join(
            finding.note
            for finding in draft.findings
            if finding.verdict == "no" or (finding.checker == "verifier" and not finding.failed)
        )
        prompt = prompts.correction_prompt(
            self.model.profile, self._asked, draft.text, critique, evidence
        )
        return self._whole(prompt), False

    @property
    def _asked(self) -> Question:
        return prompts.with_schema(self.model.profile, self.question, self.plan.json_schema)

    def _whole(self, prompt: Prompt) -> Writer:
        return lambda attempt, sampling, on_text: write_attempt(
            attempt, self.model, prompt, sampling, self.session, self.question.text, on_text
        )

    def _by_field(
        self,
        fields: Sequence[FieldQuestion],
        evidence: dict[str, str],
        draft: Attempt | None = None,
    ) -> Writer:
        every = self.plan.field_questions
        return FieldWriter(self.model, self.question, self.session, every, fields, evidence, draft)
