"""How to answer: the same frozen settings in HTTP, the command line, Python and training."""

import re
from typing import Literal, get_args

from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, field_validator

from sherlock_infer.schemas.accepting import ClassSchema, Schema, accept

Mode = Literal["direct", "correct", "verify", "critique", "vote", "auto"]
EarlyStop = Literal["exact", "answer", "off"]
Select = Literal["last", "guarded"]

MODES: tuple[Mode, ...] = get_args(Mode)


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A request's settings. Those left at None come from the model's profile."""

    rounds: int = Field(3, ge=0, description="Corrections after the first attempt.")
    samples: int = Field(8, ge=1, description="Attempts in `vote`.")
    temperature: float | None = Field(None, ge=0, le=2, description="For first attempts.")
    top_p: float | None = Field(None, gt=0, le=1, description="Nucleus size when sampling.")
    seed: int | None = Field(None, ge=-(2**63), lt=2**63, description="Makes sampling repeatable.")
    correction_temperature: float = Field(0.0, ge=0, le=2, description="0 is greedy.")
    max_tokens: int | None = Field(None, ge=1, description="Per attempt.")
    early_stop: EarlyStop = Field(
        "exact",
        description="`exact`: a greedy correction repeated its draft. "
        "`answer`: the answer held for a round.",
    )
    select: Select | None = Field(
        None, description="`guarded` changes the first answer only on independent evidence."
    )
    verified_only: bool = Field(False, description="In `vote`, only passed attempts vote.")
    checkers: list[str] | None = Field(
        None,
        max_length=64,
        description="Checkers to run in place of the mode's own: text, verifier, or one of "
        "yours. `none`, or an empty list, runs none.",
    )
    json_schema: Schema | None = Field(
        None, description="A JSON schema that the answer must follow."
    )

    @field_validator("json_schema", mode="wrap")
    @classmethod
    def _accepted(cls, source: object, as_dict: ValidatorFunctionWrapHandler) -> Schema | None:
        """In Python it may be a Pydantic class."""
        if source is None or isinstance(source, ClassSchema):
            return source
        if isinstance(source, type) and issubclass(source, BaseModel):
            return accept(source)
        return accept(as_dict(source))

    @field_validator("checkers", mode="before")
    @classmethod
    def _from_text(cls, names: object) -> object:
        """A form, a command line and a mode's variant give the names as text."""
        names = [names] if isinstance(names, str) else names
        if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
            return names
        split = re.findall(r"[^\s,+\[\]\"]+", " ".join(names))
        return [name for name in split if name != "none"]


class Strategy(Options, frozen=True):
    """A mode with its settings."""

    mode: Mode = Field("auto", description="How much work to do on the answer.")

    @property
    def needs_verifier(self) -> bool:
        by_name = "verifier" in (self.checkers or ())
        return self.mode == "critique" or self.verified_only or by_name
