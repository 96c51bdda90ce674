"""The record of a run: the API's result and the stored row are this one object."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from sherlock_infer.core.strategy import Mode

Verdict = Literal["yes", "no", "unknown"]
FinishReason = Literal["stop", "length", "repetition", "cancelled"]
AttemptKind = Literal["answer", "draft", "correction", "sample", "view", "second_opinion"]
StopReason = Literal[
    "max_rounds",
    "converged",
    "verified",
    "confident",
    "majority",
    "nothing_to_compare",
    "token_limit",
    "empty_response",
    "context_limit",
    "deadline",
    "engine_error",
]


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


class Attempt(BaseModel):
    """One response to the question."""

    round: int = 0
    kind: AttemptKind = "answer"
    view: str | None = None
    text: str = ""
    answer: str = ""
    sections: dict[str, str] = Field(default_factory=dict)
    finish_reason: FinishReason = "stop"
    logprob: float | None = Field(None, description="Log-probability of the answer's tokens.")
    review: Review | None = None
    usage: Usage = Usage()
    seconds: float = 0.0
    answer_tokens: tuple[str, ...] = Field((), exclude=True, repr=False)
    """The answer as the engine split it, so that it can be cut to a limit with no tokenizer."""

    @property
    def complete(self) -> bool:
        concluded = self.finish_reason == "repetition" and "conclusion" in self.sections
        return bool(self.answer) and (self.finish_reason == "stop" or concluded)

    @property
    def passed(self) -> bool:
        return self.review is not None and self.review.verdict == "yes"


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
    stop_reason: StopReason
    verified: bool
    confidence: float | None = Field(
        None, description="Chance that the answer is right, if the profile is calibrated."
    )
    attempts: list[Attempt]
    second_opinion: Attempt | None = Field(
        None, description="A fresh answer that `guarded` selection asked for to settle a change."
    )
    usage: Usage = Field(description="The sum of every model call, the verifier's included.")
    seconds: float
