"""What the two OpenAI endpoints share: model names, sampling fields and refusals by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from sherlock_infer.app.server.errors import unsupported
from sherlock_infer.app.server.job import RequestOptions, strategy_of
from sherlock_infer.app.server.messages import RawTurn
from sherlock_infer.app.server.openai.content import Splitter
from sherlock_infer.core.strategy import MODES, Mode, Strategy
from sherlock_infer.errors import InputError
from sherlock_infer.sherlock import Sherlock

Refusals = Mapping[str, tuple[Sequence[Any], str]]
"""For each field: the values that ask for nothing, and why any other cannot be honoured."""

NO_LOGPROBS = "each attempt's `logprob` is in the `sherlock` field."
NO_TOOLS = "this server calls no tools. For JSON, force one function by name, in a chat."
NO_STATE = "this server stores nothing. Send the whole conversation each time."
NO_EFFORT = "choose the effort with `model` and `sherlock.rounds`."
_REFUSED: Refusals = {
    "top_logprobs": ([0], NO_LOGPROBS),
    "tool_choice": (["auto", "none"], NO_TOOLS),
    "store": ([False], NO_STATE),
    "service_tier": (["auto", "default"], "there is one tier."),
    "moderation": ([], "this server has no moderation model."),
}
_LEAST_TOP_P = 1e-6
_FIRST_REPLY_WAIT = 0.1
"""Seconds. A reply that arrives at once can then still show that it began with thinking."""


class OutputFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    schema_: dict[str, Any] | None = Field(None, alias="schema")

    def required_schema(self) -> dict[str, Any] | None:
        return None if self.type == "text" else self.schema_ or {"type": "object"}


class OpenAIRequest(BaseModel, allow_inf_nan=False):
    model: str = Field("sherlock", max_length=1000, description="`sherlock` or `sherlock-{mode}`.")
    stream: bool = False
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    sherlock: RequestOptions = RequestOptions()

    def strategy(
        self, sherlock: Sherlock, max_tokens: int | None, json_schema: dict[str, Any] | None
    ) -> Strategy:
        """`max_tokens` bounds the answer: sections before it keep a budget of their own."""
        profile = sherlock.generator.profile
        top_p = None if self.top_p is None else max(self.top_p, _LEAST_TOP_P)
        fields: dict[str, Any] = {
            "temperature": self.temperature,
            "top_p": top_p,
            "seed": self.seed,
        }
        fields |= {"json_schema": json_schema, **self.sherlock.strategy_fields()}
        if max_tokens is not None:
            room = max_tokens + (profile.max_tokens if profile.sections else 0)
            fields["max_tokens"] = min(room, self.sherlock.max_tokens or room)
        given = {name: each for name, each in fields.items() if each is not None}
        return strategy_of(mode_of(self.model, sherlock), given)

    def splitter(
        self,
        sherlock: Sherlock,
        strategy: Strategy,
        turns: Sequence[RawTurn],
        max_tokens: int | None,
        stop: Sequence[str] = (),
    ) -> Splitter:
        model = sherlock.generator
        plan = sherlock.plan(strategy, has_images=any(turn.images for turn in turns))
        has_preamble = model.profile.sections or model.thinks_untagged
        is_plain = plan.is_single_attempt and not has_preamble and self.sherlock.draft is None
        wait = _FIRST_REPLY_WAIT if model.was_seen_thinking is None else 0
        return Splitter(is_plain, wait if self.stream else math.inf, max_tokens, stop)


def model_names(sherlock: Sherlock, modes: Sequence[Mode] = MODES) -> dict[str, Mode]:
    names: dict[str, Mode] = {"sherlock": "auto", **{f"sherlock-{mode}": mode for mode in modes}}
    names.setdefault(sherlock.generator.engine.info.model, "direct")
    return names


def mode_of(model: str, sherlock: Sherlock, modes: Sequence[Mode] = MODES) -> Mode:
    if mode := model_names(sherlock, modes).get(model):
        return mode
    served = ", ".join(model_names(sherlock, sherlock.modes))
    raise InputError(
        f"The model `{model[:200]}` does not exist. This server has: {served}.",
        code="model_not_found",
        param="model",
    )


def refuse_unsupported(fields: Mapping[str, Any], refusals: Refusals) -> None:
    for name, (neutral, why) in {**_REFUSED, **refusals}.items():
        value: Any = fields
        for step in name.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None and value not in neutral:
            raise unsupported(name, why)
