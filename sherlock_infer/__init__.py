"""Self-correcting answers from vision-language models."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.core.events import Event
from sherlock_infer.core.question import Question, Turn
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt, FieldResult, Finding, Region, Review, Trace
from sherlock_infer.errors import EngineError, InputError, SchemaMismatch, SetupError, SherlockError
from sherlock_infer.media.loading import ImageSource
from sherlock_infer.sherlock import Sherlock

__all__ = [
    "Attempt",
    "EngineError",
    "EngineOptions",
    "Event",
    "FieldResult",
    "Finding",
    "InputError",
    "Question",
    "Region",
    "Review",
    "SchemaMismatch",
    "SetupError",
    "Sherlock",
    "SherlockError",
    "Strategy",
    "Trace",
    "Turn",
    "ask",
    "connect",
]


def ask(image: ImageSource | Sequence[ImageSource] | None, question: str, **options: Any) -> Trace:
    """Load a model, answer one question and unload it. For more than one, use `connect`.

    `options` are the fields of `EngineOptions` and of `Strategy`, `draft` and `pages`.
    """
    engine = {name: options.pop(name) for name in EngineOptions.model_fields if name in options}

    async def answer() -> Trace:
        async with connect(**engine) as sherlock:
            return await sherlock.ask(image, question, **options)

    return asyncio.run(answer())
