"""What a run reports while it works. `index` is the attempt's place in the final trace."""

from dataclasses import dataclass
from typing import Literal

from sherlock_infer.core.trace import Attempt, AttemptKind, Finding, Review, Trace


@dataclass(frozen=True, slots=True)
class AttemptStarted:
    index: int
    round: int
    kind: AttemptKind
    part: str = ""
    """Such as `page 3`, if the attempt sees only some of the pages."""
    type: Literal["attempt_started"] = "attempt_started"


@dataclass(frozen=True, slots=True)
class Text:
    """A piece of an attempt, or of its review. Pieces of a vote's samples interleave."""

    index: int
    text: str
    source: Literal["attempt", "review"] = "attempt"
    type: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class AttemptFinished:
    index: int
    attempt: Attempt
    type: Literal["attempt_finished"] = "attempt_finished"


@dataclass(frozen=True, slots=True)
class Reviewed:
    index: int
    review: Review
    type: Literal["review"] = "review"


@dataclass(frozen=True, slots=True)
class Found:
    """From any checker but the verifier, whose finding is its review."""

    index: int
    finding: Finding
    type: Literal["finding"] = "finding"


@dataclass(frozen=True, slots=True)
class Result:
    """Always the last event of a run that does not raise."""

    result: Trace
    type: Literal["result"] = "result"


Event = AttemptStarted | Text | AttemptFinished | Reviewed | Found | Result
