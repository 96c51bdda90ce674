"""The record of a run: the API's result and the stored row are this one object."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from sherlock_infer.core.strategy import Mode

Verdict = Literal["yes", "no", "unknown"]
Outcome = Literal["corrected", "supported", "disputed", "unchecked"]
FinishReason = Literal["stop", "length", "repetition", "cancelled"]
AttemptKind = Literal["answer", "draft", "correction", "sample", "merged", "view", "second_opinion"]
"""`merged` takes each field from the best attempt for it. `view` occurs only in stored traces."""
StopReason = Literal[
    "max_rounds",
    "converged",
    "verified",
    "no_objection",
    "confident",
    "majority",
    "plurality",
    "tie",
    "no_agreement",
    "nothing_to_compare",
    "token_limit",
    "empty_response",
    "context_limit",
    "deadline",
    "engine_error",
    "verifier_error",
]


def _left_out_if_none(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Usage(BaseModel, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0

    @classmethod
    def of(cls, prompt_tokens: int, completion_tokens: int) -> Self:
        return cls(
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            total_tokens=prompt_tokens + completion_tokens,
        )

    def __add__(self, other: Self) -> Self:
        return self.of(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )


class Review(BaseModel):
    """A second model's view of an attempt. A critic gives no verdict, so its is `unknown`."""

    verdict: Verdict = "unknown"
    critique: str = ""
    error: str | None = None
    usage: Usage = Usage()
    seconds: float = 0.0


class Region(BaseModel, frozen=True):
    """A piece of text in an image."""

    image: int = Field(description="Index in the result's `images`.")
    text: str
    box: tuple[int, int, int, int] = Field(
        description="Left, top, right and bottom, in the upright original's pixels."
    )


class Finding(BaseModel):
    """What a checker says of an attempt."""

    checker: str = ""
    verdict: Verdict = "unknown"
    note: str = ""
    quote: str | None = Field(None, description="The part of the answer that was looked for.")
    field: str | None = Field(None, description="A JSON pointer, if it is about one field.")
    regions: list[Region] = []
    failed: bool = Field(False, description="The checker could not do its work.")

    @classmethod
    def of_review(cls, review: Review) -> Self:
        note, failed = review.error or review.critique, review.error is not None
        return cls(checker="verifier", verdict=review.verdict, note=note, failed=failed)


class Attempt(BaseModel):
    """One response to the question."""

    round: int = 0
    kind: AttemptKind = "answer"
    view: str | None = None
    fresh: bool = Field(False, description="A correction that saw evidence, and not the draft.")
    images: list[int] | None = _left_out_if_none("Those that it saw, if pages were asked apart.")
    thinking: str = ""
    text: str = ""
    answer: str = ""
    sections: dict[str, str] = Field(default_factory=dict)
    finish_reason: FinishReason = "stop"
    error: str | None = None
    logprob: float | None = Field(None, description="Log-probability of the answer's tokens.")
    value_logprob: float | None = Field(None, description="The same, less the sentence around it.")
    field_logprobs: dict[str, float] = Field({}, description="Of each value, in a JSON answer.")
    rewrote: list[str] | None = Field(
        None, description="The only parts of a JSON answer that are not carried over."
    )
    review: Review | None = None
    findings: list[Finding] = []
    usage: Usage = Usage()
    seconds: float = 0.0
    check_seconds: float = Field(0.0, description="Of the checkers other than the verifier.")
    answer_tokens: tuple[str, ...] = Field((), exclude=True, repr=False)
    """The answer as the engine split it, so that it can be cut to a limit with no tokenizer."""

    @model_validator(mode="after")
    def _has_its_reviews_finding(self) -> Self:
        """Stored traces may have a review and no findings."""
        if self.review and not self.findings:
            self.findings = [Finding.of_review(self.review)]
        return self

    @property
    def complete(self) -> bool:
        concluded = self.finish_reason == "repetition" and "conclusion" in self.sections
        is_usable = bool(self.answer) and self.verdict("schema") != "no"
        return is_usable and (self.finish_reason == "stop" or concluded)

    @property
    def probability(self) -> float:
        """The model's own probability of what it commits to; 0 if the engine gave none."""
        logprob = self.logprob if self.value_logprob is None else self.value_logprob
        return 0.0 if logprob is None else math.exp(logprob)

    def field_probability(self, pointer: str) -> float:
        return math.exp(self.field_logprobs[pointer])

    @property
    def is_witness(self) -> bool:
        """The model wrote it without seeing another attempt."""
        return self.fresh or self.kind not in ("draft", "correction", "merged")

    def verdict(self, checker: str) -> Verdict:
        said = {finding.verdict for finding in self.findings if finding.checker == checker}
        return "no" if "no" in said else "yes" if "yes" in said else "unknown"

    @property
    def objectors(self) -> set[str]:
        return {finding.checker for finding in self.findings if finding.verdict == "no"}

    @property
    def is_rejected(self) -> bool:
        """By more than the `text` checker, which may itself have misread."""
        return bool(self.objectors - {"text"})

    @property
    def passed(self) -> bool:
        return self.verdict("verifier") == "yes"


class Votes(BaseModel):
    answer: str
    votes: int
    attempts: list[int]


class FieldResult(BaseModel):
    """One value of a JSON answer."""

    value: Any
    first_value: Any = Field(None, description="What the first attempt had here, if anything.")
    outcome: Outcome
    confidence: float | None = Field(None, description="Chance that the value is right.")
    regions: list[Region] = Field([], description="Where the value is printed.")


class ImageSizes(BaseModel):
    size: tuple[int, int] = Field(description="Width and height of the upright original.")
    seen: tuple[int, int] = Field(description="Those of the picture that the model was given.")
    file: int | None = _left_out_if_none("For a page: its document's place in the request, from 0.")
    page: int | None = _left_out_if_none("For a page: its number, from 1.")
    pieces: list[tuple[int, int, int, int]] | None = _left_out_if_none(
        "The boxes that a very long image was cut into. `seen` is then of them all, end to end."
    )


class Trace(BaseModel):
    """Every attempt at one question, the one that was chosen, and why the work stopped."""

    id: str
    object: Literal["sherlock.result"] = "sherlock.result"
    format_version: Literal[1] = 1
    model: str
    mode: Mode
    question: str
    answer: str
    text: str
    chosen: int = Field(description="Index of the returned attempt in `attempts`.")
    outcome: Outcome | None = Field(None, description="Null only in traces stored by 0.1.0.")
    stop_reason: StopReason
    verified: bool
    confidence: float | None = Field(
        None, description="Chance that the answer is right, if the profile is calibrated."
    )
    needs_review: bool | None = Field(
        None, description="It is disputed or under the profile's `review_below`, if that is set."
    )
    fields: dict[str, FieldResult] | None = Field(
        None, description="For a JSON answer, each value by its JSON pointer."
    )
    tally: list[Votes] | None = Field(None, description="A vote's answers, the winner first.")
    images: list[ImageSizes] = []
    attempts: list[Attempt]
    second_opinion: Attempt | None = Field(
        None, description="A fresh answer that `guarded` selection asked for to settle a change."
    )
    usage: Usage = Field(description="The sum of every model call, the verifier's included.")
    seconds: float

    @property
    def had_fault(self) -> bool:
        """An engine or a checker failed, so a resumed run does this question again."""
        findings = [finding for attempt in self.attempts for finding in attempt.findings]
        return self.stop_reason == "engine_error" or any(each.failed for each in findings)
