"""What a policy would have done with a question: the serving loop, on stored attempts."""

from contextlib import suppress
from dataclasses import dataclass, field

from sherlock_infer.core.trace import Attempt
from sherlock_infer.evaluation.store import Outcome
from sherlock_infer.method.loop import refine
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.selection import choose
from sherlock_infer.method.stopping import checkers_for


class _NotStored(Exception):
    """The evaluated run ended here, for example on a failure."""


@dataclass
class Replay:
    plan: Plan
    question: str
    stored: list[tuple[Attempt, float]]
    """Each with its score."""
    stored_opinion: Attempt | None
    attempts: list[Attempt] = field(default_factory=list)
    second_opinion: Attempt | None = None
    chosen: Attempt = field(init=False)
    score: float = 0.0
    seconds: float = 0.0
    _slowest_sample: float = 0.0

    @property
    def everything(self) -> list[Attempt]:
        return [*self.attempts, *filter(None, [self.second_opinion])]

    async def first_attempt(self) -> Attempt:
        attempt = self._next()
        self.seconds += attempt.seconds
        return attempt

    async def correct(self, draft: Attempt) -> Attempt:
        return await self.first_attempt()

    async def sample(self) -> Attempt:
        attempt = self._next()
        self._slowest_sample = max(self._slowest_sample, attempt.seconds)  # They run side by side.
        return attempt

    async def check(self, attempt: Attempt) -> None:
        stored = self.stored[[each is attempt for each in self.attempts].index(True)][0]
        for name in checkers_for(attempt, self.plan):
            attempt.findings += [each for each in stored.findings if each.checker == name]
            if name == "verifier" and stored.review:
                attempt.review = stored.review
                self.seconds += stored.review.seconds
        self.seconds += stored.check_seconds if {*self.plan.checkers} - {"verifier"} else 0

    async def ask_second_opinion(self) -> None:
        self.second_opinion = self.stored_opinion
        self.seconds += self.stored_opinion.seconds if self.stored_opinion else 0

    async def merge(self, answer: str) -> Attempt:
        raise _NotStored  # Runs with a JSON schema are not replayed.

    async def run(self) -> "Replay":
        with suppress(_NotStored):
            await refine(self, self.plan, self.question)
        self.chosen = choose(self.attempts, self.plan, self.question, self.second_opinion)
        self.score = next((s for each, s in self.stored if each.text == self.chosen.text), 0.0)
        self.seconds += self._slowest_sample
        return self

    def _next(self) -> Attempt:
        if len(self.attempts) == len(self.stored):
            raise _NotStored
        stored = self.stored[len(self.attempts)][0]
        self.attempts.append(stored.model_copy(update={"findings": [], "review": None}))
        return self.attempts[-1]


async def replay(plan: Plan, outcome: Outcome, greedy: Outcome) -> Replay:
    assert outcome.trace is not None
    stored = _scored(outcome)
    if stored[0][0].kind == "sample":  # `auto` votes only after a greedy first answer.
        stored = _scored(greedy)[:1] + stored
    return await Replay(plan, outcome.trace.question, stored, outcome.trace.second_opinion).run()


def _scored(outcome: Outcome) -> list[tuple[Attempt, float]]:
    return [(attempt, score or 0.0) for attempt, score in outcome.scored_attempts]
