"""The fields of a profile. docs/modes.md describes them for users."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from sherlock_infer.core.strategy import EarlyStop, Select

_REQUIRED_SLOTS = {
    "direct": ("question",),
    "correction": ("question", "draft"),
    "critique_block": ("critique",),
    "evidence": ("question", "evidence"),
    "structured": ("question", "schema"),
    "field": ("field",),
    "critic": ("question", "draft"),
    "verifier": ("question", "draft"),
}


class Templates(BaseModel, frozen=True, extra="forbid"):
    direct: str
    correction: str
    critique_block: str
    """Follows the draft in a correction when there is a critique."""
    critic: str
    verifier: str
    evidence: str = "{evidence}\n\nQuestion: {question}"
    """Asks again with the text that was read from the image."""
    structured: str = "{question}\n\nAnswer with JSON alone. It must fit this schema:\n{schema}"
    """Stands in for the question when there is a JSON schema."""
    field: str = "{question}\nWhat is the {field}?"
    """Asks for one field of the schema, if the profile has `asks_by_field`."""

    @model_validator(mode="after")
    def _has_slots(self) -> Self:
        for name, slots in _REQUIRED_SLOTS.items():
            for slot in slots:
                if f"{{{slot}}}" not in getattr(self, name):
                    raise ValueError(f"the {name} template has no {{{slot}}}")
        return self


class ConfidenceModel(BaseModel, frozen=True, extra="forbid"):
    """A logistic model of being right, over the signals of `method.confidence.signals`."""

    intercept: float
    support: float
    agreement: float
    opposition: float
    # These defaults hold where a calibration had no such findings to learn from.
    printed: float = 0.0
    unprinted: float = -1.5
    passed: float = 1.0
    rejected: float = -1.0


class Policy(BaseModel, frozen=True, extra="forbid"):
    """What `auto` does beyond correcting what a checker objects to."""

    sure_at: float = Field(1.0, ge=0, le=1)
    """A first answer with at least this probability is spared `then` and the verifier."""
    then: Literal["direct", "correct", "verify", "vote"] = "direct"
    temperature: float | None = Field(None, ge=0, le=2)
    """Of the first attempt, if the policy was fitted with another than the profile's."""
    rounds: int = Field(3, ge=0)
    early_stop: EarlyStop = "exact"
    select: Select | None = None
    samples: int = Field(8, ge=1)
    recheck_below: float = Field(0.0, ge=0, le=1)
    """A printed answer that is less likely than this is asked for again, with the evidence."""
    recheck_fields_below: float | None = Field(None, ge=0, le=1)
    """The same for each field of a JSON answer, if it differs."""
    skip: tuple[str, ...] = ()
    """Checkers that were not worth their time."""
    confidence: ConfidenceModel | None = None
    field_confidence: ConfidenceModel | None = None
    """For the fields of a JSON answer, if it differs."""

    @model_validator(mode="before")
    @classmethod
    def _without_views(cls, fields: Any) -> Any:
        """Profiles stored by 0.1.0 may ask for other views of the image."""
        if not isinstance(fields, dict):
            return fields
        kept = {name: value for name, value in fields.items() if name not in ("views", "lead")}
        return kept | {"then": "direct", "sure_at": 1.0} if kept.get("then") == "look" else kept


class Profile(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1] = 1
    name: str
    sections: bool
    """The model answers in the four tagged sections."""
    thinks: bool = False
    """Its chat template opens the thinking, so that a reply has only the closing tag."""
    trained_to_correct: bool
    temperature: float = Field(ge=0, le=2)
    sample_temperature: float = Field(gt=0, le=2)
    top_p: float = Field(gt=0, le=1)
    max_tokens: int = Field(ge=1)
    max_edge: int = Field(ge=32)
    """Images are shrunk to this longest edge."""
    fixed_edge: bool = False
    """The model takes no longer edge, so a long and narrow image gains nothing from one."""
    max_images: int | None = Field(None, ge=0)
    pages_at_once: int | None = Field(None, ge=1)
    """Pages in one call, if it reads them better in fewer than it can take."""
    system_turn: bool
    """The chat template takes a system turn beside an image."""
    control_tokens: tuple[str, ...]
    """Broken up wherever they appear in text. `*` stands for letters and digits."""
    processor: dict[str, Any] = Field(default_factory=dict)
    """Settings for the model's image processor."""
    guess: str = ""
    """A typical response, from which an engine may speculate a first attempt."""
    released_template: bool = False
    """Correct with the text that the released weights were trained on, fetched on first use."""
    released_verifier: bool = False
    """Verify with MM-Verify's text, fetched likewise."""
    templates: Templates
    asks_by_field: bool = False
    """Outside `direct`, a JSON answer is put together from one question for each field."""
    review_below: float | None = Field(None, ge=0)
    """A result with less confidence than this, with none, or disputed, is marked for review."""
    auto: Policy | None = None

    def needs_review(self, confidence: float | None, outcome: str | None) -> bool | None:
        if self.review_below is None:
            return None
        return outcome == "disputed" or confidence is None or confidence < self.review_below
