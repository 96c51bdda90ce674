"""The object behind every front door: ask it a question, or stream the work."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any

from pydantic import ValidationError

from sherlock_infer.core.events import Event, Result
from sherlock_infer.core.limits import Limits
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import MODES, REVIEWED_MODES, Mode, Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.core.validation import check_question, check_strategy
from sherlock_infer.engines import Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import ImageSource, MediaLoader, local_source
from sherlock_infer.method.solve import solve
from sherlock_infer.profiles import prompts


class Sherlock:
    """Get one from `sherlock_infer.connect`. It serves any number of questions at once."""

    def __init__(
        self,
        generator: Model,
        verifier: Model | None = None,
        limits: Limits | None = None,
        allowed_media_hosts: Sequence[str] = (),
    ) -> None:
        self.generator = generator
        self.verifier = verifier
        self.limits = limits or Limits()
        self.media = MediaLoader(self.limits, generator.profile.max_edge, allowed_media_hosts)

    @property
    def modes(self) -> tuple[Mode, ...]:
        return tuple(mode for mode in MODES if self.verifier or mode not in REVIEWED_MODES)

    async def ask(
        self,
        image: ImageSource | Sequence[ImageSource] | None,
        question: str,
        *,
        draft: str | None = None,
        **options: Any,
    ) -> Trace:
        """Answer one question. A string is a path or URL; `options` are `Strategy`'s fields."""
        try:
            strategy = Strategy(**options)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{problem['loc'][0]}: {problem['msg']}.") from error
        sources = [image] if isinstance(image, ImageSource) else list(image or ())
        self.limits.check("images", len(sources))
        pictures = [
            await self.media.load(local_source(each) if isinstance(each, str) else each)
            for each in sources
        ]
        return await self.run(Question(question, tuple(pictures), draft=draft), strategy)

    async def run(
        self,
        question: Question,
        strategy: Strategy,
        *,
        session: Session | None = None,
        deadline: float | None = None,
        on_event: Callable[[Event], None] = lambda _: None,
    ) -> Trace:
        """Answer within `deadline` seconds. Cancelling the call cancels the model's work."""
        self.check(question, strategy)
        session = session or Session()
        strategy = self._with_defaults_in_limits(strategy)
        trace = await solve(
            self.generator, self.verifier, question, strategy, session, on_event, deadline
        )
        on_event(Result(trace))
        return trace

    async def stream(
        self,
        question: Question,
        strategy: Strategy,
        *,
        session: Session | None = None,
        deadline: float | None = None,
    ) -> AsyncGenerator[Event, None]:
        """`run`, as events that end with a `Result`. Closing the stream cancels the work."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        work = asyncio.create_task(
            self.run(
                question, strategy, session=session, deadline=deadline, on_event=events.put_nowait
            )
        )
        work.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    def check(self, question: Question, strategy: Strategy) -> None:
        """Raise the `InputError` for anything that can be refused before a model is called."""
        check_strategy(strategy, self.limits, self.verifier is not None)
        check_question(question, strategy)
        if strategy.json_schema is not None and not self.generator.engine.info.enforces_json:
            raise InputError(
                "response_format (json_schema) is not supported: this engine cannot enforce it.",
                code="unsupported_parameter",
                param="response_format",
            )
        images = len(question.images) + sum(len(turn.images) for turn in question.history)
        self.limits.check("images", images)
        verifier = self.verifier if strategy.needs_verifier else None
        for model in filter(None, [self.generator, verifier]):
            prompts.check_image_count(model.profile, images)

    def _with_defaults_in_limits(self, strategy: Strategy) -> Strategy:
        """A limit below a default lowers the default, instead of refusing every request."""
        ceilings = {"rounds": self.limits.max_rounds, "samples": self.limits.max_samples}
        lowered = {name: most for name, most in ceilings.items() if getattr(strategy, name) > most}
        return strategy.model_copy(update=lowered)
