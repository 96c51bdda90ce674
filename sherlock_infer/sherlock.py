"""The object behind every front door: ask it a question, or stream the work."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, Self

from sherlock_infer.checkers import Checker
from sherlock_infer.checkers.custom import load_checkers
from sherlock_infer.checkers.text import TextChecker
from sherlock_infer.checkers.text.ocr import TextReader
from sherlock_infer.checkers.verifier import Verifier
from sherlock_infer.core.events import Event, Result
from sherlock_infer.core.limits import Limits
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import MODES, Mode, Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.core.validation import check_question, check_strategy, explained
from sherlock_infer.engines import Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.media.choice import PageChoice
from sherlock_infer.media.fitting import Fit
from sherlock_infer.media.loading import ImageSource, MediaLoader, local_source
from sherlock_infer.method.pages import solve_pages
from sherlock_infer.method.plan import Plan, resolve
from sherlock_infer.method.run import Run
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
        checkers: Mapping[str, Checker] | None = None,
    ) -> None:
        """`checkers` are those other than the verifier."""
        self.generator = generator
        self.verifier = verifier
        self.limits = limits or Limits()
        fit = Fit(generator.profile.max_edge, not generator.profile.fixed_edge, cuts=True)
        self.media = MediaLoader(self.limits, fit, allowed_media_hosts)
        self.checkers = {"text": TextChecker(TextReader())} if checkers is None else checkers

    @property
    def modes(self) -> tuple[Mode, ...]:
        return tuple(mode for mode in MODES if self.verifier or mode != "critique")

    @property
    def checker_names(self) -> list[str]:
        """In the order in which they run."""
        return [*self.checkers, *(["verifier"] if self.verifier else [])]

    def changed(self, **parts: Any) -> Self:
        """A copy with another `generator`, `verifier` or `checkers`."""
        other = copy.copy(self)
        vars(other).update(parts)
        return other

    def plan(self, strategy: Strategy, *, has_images: bool = True, has_draft: bool = False) -> Plan:
        available = [name for name in self.checker_names if has_images or name != "text"]
        profile = self.generator.profile
        return resolve(strategy, profile, available, self.limits, has_draft=has_draft)

    async def ask(
        self,
        image: ImageSource | Sequence[ImageSource] | None,
        question: str,
        *,
        draft: str | None = None,
        pages: PageChoice = None,
        **options: Any,
    ) -> Trace:
        """Answer one question. A string is a path or URL; `options` are `Strategy`'s fields.

        `checkers` may hold functions as well as names. `pages` chooses from PDFs and TIFFs.
        """
        sherlock, wanted = self, options.get("checkers")
        if isinstance(wanted, list | tuple):
            own = load_checkers(list(filter(callable, wanted)))
            options["checkers"] = [*(each for each in wanted if not callable(each)), *own]
            sherlock = self.changed(checkers={**self.checkers, **own})
        with explained(InputError):
            strategy = Strategy(**options)
        sources = [image] if isinstance(image, ImageSource) else list(image or ())
        sources = [local_source(each) if isinstance(each, str) else each for each in sources]
        pictures = await self.media.load_all(sources, pages)
        return await sherlock.run(Question(question, pictures, draft=draft), strategy)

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
        plan = self.check(question, strategy)
        checkers: dict[str, Checker] = dict(self.checkers)
        if self.verifier:
            checkers["verifier"] = Verifier(self.verifier, judges=not plan.has_critic)
        run = Run(self.generator, checkers, question, plan, session or Session(), on_event)
        if any(picture.place for picture in question.all_images):
            trace = await solve_pages(run, strategy.mode, deadline, self._room(question, plan))
        else:
            trace = await solve(run, strategy.mode, deadline)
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

    def check(self, question: Question, strategy: Strategy) -> Plan:
        """The plan, or the `InputError` for whatever can be refused before a model is called."""
        check_strategy(strategy, self.limits, self.checker_names)
        check_question(question, strategy)
        pictures, has_draft = question.all_images, question.draft is not None
        # Pages can be asked about one at a time.
        images = sum(not each.place for each in pictures) + any(each.place for each in pictures)
        self.limits.check("images", images)
        plan = self.plan(strategy, has_images=bool(images), has_draft=has_draft)
        prompts.check_image_count(self.generator.profile, images)
        if self.verifier and strategy.mode != "auto" and plan.uses_second_model:
            prompts.check_image_count(self.verifier.profile, images)
        return plan

    def _room(self, question: Question, plan: Plan) -> int:
        """The pages that fit in one call, beside the question's whole images."""
        models = [self.generator, self.verifier if plan.uses_second_model else None]
        profiles = [model.profile for model in models if model]
        images = min(filter(None, [self.limits.max_images, *(p.max_images for p in profiles)]))
        room = max(1, images - sum(not each.place for each in question.all_images))
        return min(room, *(profile.pages_at_once or room for profile in profiles))
