"""One whole call to an engine."""

from collections.abc import Callable
from contextlib import aclosing

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.errors import EngineError


async def complete(
    engine: Engine,
    prompt: Prompt,
    sampling: Sampling,
    session: Session,
    on_text: Callable[[str], None] = lambda _: None,
) -> Completion:
    async with aclosing(engine.generate(prompt, sampling, session)) as stream:
        completion = None
        async for item in stream:
            if isinstance(item, str):
                on_text(item)
            else:
                completion = item
    if completion is None:
        raise EngineError("The model's stream ended before its reply did.")
    return completion
