"""One question in progress: the steps that the modes are made of, and the record they leave."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sherlock_infer.answers import sections
from sherlock_infer.checkers import verdicts
from sherlock_infer.core.events import AttemptFinished, AttemptStarted, Event, Reviewed, Text
from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt, Review, Usage
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import EngineError, InputError
from sherlock_infer.media.views import View, seen_through
from sherlock_infer.method.calls import complete, set_text, write_attempt
from sherlock_infer.method.selection import is_greedy
from sherlock_infer.profiles import prompts


@dataclass
class Run:
    generator: Model
    verifier: Model | None
    question: Question
    strategy: Strategy
    """With the profile's defaults filled in."""
    session: Session
    emit: Callable[[Event], None]
    attempts: list[Attempt] = field(default_factory=list)
    second_opinion: Attempt | None = None

    async def first_attempt(self) -> Attempt:
        if self.question.draft is None:
            temperature = self.strategy.temperature or 0
            return await self._write(Attempt(), self._plain_prompt(), temperature)
        draft = Attempt(kind="draft")
        set_text(draft, self.question.draft)
        self.attempts.append(draft)
        self.emit(AttemptStarted(0, 0, "draft"))
        self.emit(Text(0, draft.text))
        self.emit(AttemptFinished(0, draft))
        return draft

    async def correct(self, draft: Attempt) -> Attempt:
        critique = draft.review.critique if draft.review else ""
        profile = self.generator.profile
        prompt = prompts.correction_prompt(profile, self.question, draft.text, critique)
        attempt = Attempt(kind="correction", round=draft.round + 1)
        return await self._write(attempt, prompt, self.strategy.correction_temperature)

    async def sample(self) -> Attempt:
        asked = "temperature" in self.strategy.model_fields_set
        temperature = (
            self.strategy.temperature if asked else self.generator.profile.sample_temperature
        )
        return await self._write(Attempt(kind="sample"), self._plain_prompt(), temperature or 0)

    async def look(self, view: View) -> Attempt:
        question = await asyncio.to_thread(seen_through, view, self.question)
        prompt = prompts.direct_prompt(self.generator.profile, question)
        attempt = Attempt(kind="view", view=view, round=len(self.attempts))
        return await self._write(attempt, replace(prompt, guess=self.attempts[0].text), 0)

    async def ask_second_opinion(self) -> None:
        """Put the plain question again, in whichever way the first attempt did not."""
        sampled = is_greedy(self.attempts[0], self.strategy)
        sampling = self._sampling(self.generator.profile.sample_temperature if sampled else 0)
        sampling = replace(sampling, seed=sampling.seed or 0)  # A greedy request stays repeatable.
        self.second_opinion = opinion = Attempt(kind="second_opinion")
        engine, prompt = self.generator.engine, self._plain_prompt()
        await write_attempt(opinion, engine, prompt, sampling, self.session, lambda _: None)

    async def conform(self, attempt: Attempt) -> None:
        """Write a sectioned response's conclusion again, under the JSON schema."""
        reasoning = attempt.text.partition(sections.OPEN_CONCLUSION)[0]
        prompt = self._plain_prompt(reasoning + sections.OPEN_CONCLUSION)
        sampling = replace(self._sampling(0), json_schema=self.strategy.json_schema, stop=())
        reply = await complete(self.generator.engine, prompt, sampling, self.session)
        attempt.answer = attempt.sections["conclusion"] = reply.text.strip()
        attempt.text = prompt.prefill + attempt.answer + sections.CLOSE_CONCLUSION
        attempt.answer_tokens = tuple(token for token, _ in reply.logprobs)
        attempt.finish_reason = reply.finish_reason
        attempt.usage += reply.usage

    async def verify(self, attempt: Attempt) -> None:
        await self._review(attempt, judge=True)

    async def criticise(self, attempt: Attempt) -> None:
        await self._review(attempt, judge=False)

    @property
    def usage(self) -> Usage:
        attempts = [*self.attempts, *filter(None, [self.second_opinion])]
        reviews = [attempt.review.usage for attempt in attempts if attempt.review]
        return sum([attempt.usage for attempt in attempts] + reviews, Usage())

    def index(self, attempt: Attempt) -> int:
        return next(index for index, each in enumerate(self.attempts) if each is attempt)

    async def _write(self, attempt: Attempt, prompt: Prompt, temperature: float) -> Attempt:
        index, sampling = len(self.attempts), self._sampling(temperature)
        self.attempts.append(attempt)
        self.emit(AttemptStarted(index, attempt.round, attempt.kind))
        try:
            await write_attempt(
                attempt,
                self.generator.engine,
                prompt,
                sampling,
                self.session,
                lambda piece: self.emit(Text(index, piece)),
            )
        finally:
            self.emit(AttemptFinished(index, attempt))
        return attempt

    async def _review(self, attempt: Attempt, *, judge: bool) -> None:
        assert self.verifier is not None
        index, profile = self.index(attempt), self.verifier.profile
        build = prompts.verifier_prompt if judge else prompts.critic_prompt
        prompt = build(profile, self.question, verdicts.without_verdicts(attempt.text))
        review, started = Review(), time.perf_counter()
        try:
            reply = await complete(
                self.verifier.engine,
                prompt,
                Sampling(profile.max_tokens),  # No stop text: a reviewer quotes drafts.
                self.session,
                lambda piece: self.emit(Text(index, piece, "review")),
            )
        except (EngineError, InputError) as error:
            review.error = str(error)
        else:
            review.critique, review.usage = reply.text.strip(), reply.usage
            if judge and reply.finish_reason == "stop":
                review.verdict = verdicts.read_verdict(reply.text, attempt.text)
        review.seconds = time.perf_counter() - started
        attempt.review = review
        self.emit(Reviewed(index, review))

    def _plain_prompt(self, prefill: str = "") -> Prompt:
        return prompts.direct_prompt(self.generator.profile, self.question, prefill)

    def _sampling(self, temperature: float) -> Sampling:
        strategy, profile = self.strategy, self.generator.profile
        seed = strategy.seed if temperature else None
        return Sampling(
            max_tokens=strategy.max_tokens or profile.max_tokens,
            temperature=temperature,
            top_p=(strategy.top_p or profile.top_p) if temperature else 1.0,
            seed=None if seed is None else (seed + len(self.attempts)) % 2**63,
            stop=(sections.CLOSE_CONCLUSION,),
            logprobs=True,
            json_schema=None if profile.sections else strategy.json_schema,
        )
