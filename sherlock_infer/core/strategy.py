"""How to answer: the same frozen settings in HTTP, the command line, Python and training."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

Mode = Literal["direct", "correct", "verify", "critique", "vote", "auto"]
EarlyStop = Literal["exact", "answer", "off"]
Select = Literal["last", "guarded"]

MODES: tuple[Mode, ...] = get_args(Mode)
REVIEWED_MODES: tuple[Mode, ...] = ("verify", "critique")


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
    json_schema: dict[str, Any] | None = Field(
        None, description="A JSON schema that the answer must follow."
    )


class Strategy(Options, frozen=True):
    """A mode with its settings."""

    mode: Mode = Field("auto", description="How much work to do on the answer.")

    @property
    def needs_verifier(self) -> bool:
        return self.mode in REVIEWED_MODES or self.verified_only

    def with_defaults(self, **defaults: Any) -> "Strategy":
        """Fill in what the request left open. Those fields still count as not set."""
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        fields: dict[str, Any] = dict(self) | defaults | given
        return Strategy.model_construct(_fields_set=set(given), **fields)
