"""The seam between the method and whatever can judge an attempt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding, Review
from sherlock_infer.engines import Session


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    review: Review | None = None
    """A second model's reply, with its cost."""
    evidence: str = ""
    """Text from the image, with which the question can be asked again."""
    field_evidence: dict[str, str] = field(default_factory=dict)
    """The same for single fields of a JSON answer, by pointer."""


class Checker(Protocol):
    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        """`on_text` streams a review as it is written. The attempt is left as it is."""
