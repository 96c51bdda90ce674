"""The one seam between the method and whatever runs a model."""

import uuid
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sherlock_infer.core.question import Prompt
from sherlock_infer.core.trace import Usage

CACHE_MB = 512
"""For the embedded engine's encoded images. It keeps the default model's process under 5 GB."""


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    """Clamped by the engine to what the context has room for."""
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    stop: tuple[str, ...] = ()
    """The reply ends with the stop text, unless the server is one that always strips it."""
    logprobs: bool = False
    json_schema: dict[str, Any] | None = None
    asked_for: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """The fields that the user set. Another is left out if the server refuses it."""


@dataclass(frozen=True, eq=False)
class Session:
    """One request's calls. They stay on one replica, and share caches only with their `caller`."""

    caller: str = ""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: Literal["stop", "length"]
    usage: Usage
    logprobs: tuple[tuple[str, float], ...] = ()
    """Each token's text and log-probability before temperature, if asked for and available."""


@dataclass(frozen=True)
class EngineInfo:
    model: str
    source: str = ""
    """The folder or repository of the weights, where it is known and differs from `model`."""
    enforces_json: bool = False
    control_tokens: tuple[str, ...] = ()
    """The tokenizer's special tokens, where they are known."""
    opens_thinking: bool = False
    """The chat template begins the thinking, and the engine does not pass that tag on."""


class Engine(Protocol):
    info: EngineInfo

    def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        """Yield pieces of text, then one completion whose text is their join.

        Closing the stream cancels the work. Raises `ContextOverflow`, another `InputError`, or
        `EngineError`.
        """

    async def healthy(self) -> bool:
        """Whether it is ready to generate."""

    async def aclose(self) -> None: ...
