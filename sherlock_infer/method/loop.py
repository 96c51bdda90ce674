"""The one loop: answer, check, then stop or correct, and again."""

from typing import Protocol

from sherlock_infer.core.trace import Attempt, StopReason
from sherlock_infer.method.fields.results import attempt_with, merged_answer
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.selection import needs_second_opinion
from sherlock_infer.method.stopping import stop_reason
from sherlock_infer.method.vote import vote


class Steps(Protocol):
    """Where attempts come from: a model when serving or training, stored traces in a replay."""

    attempts: list[Attempt]
    second_opinion: Attempt | None

    async def first_attempt(self) -> Attempt: ...
    async def check(self, attempt: Attempt) -> None: ...
    async def correct(self, draft: Attempt) -> Attempt: ...
    async def sample(self) -> Attempt: ...
    async def ask_second_opinion(self) -> None: ...
    async def merge(self, answer: str) -> Attempt: ...


async def refine(steps: Steps, plan: Plan, question: str) -> StopReason:
    reason = await _attempt(steps, plan, question)
    merged = merged_answer(steps.attempts, plan, steps.second_opinion)
    if merged and not attempt_with(merged, steps.attempts):
        await steps.check(await steps.merge(merged))  # What is returned has been checked as it is.
    return reason


async def _attempt(steps: Steps, plan: Plan, question: str) -> StopReason:
    async def ballot() -> Attempt:
        await steps.check(sample := await steps.sample())
        return sample

    if not plan.answers_first:
        return await vote(ballot, [], plan, question)
    attempt = await steps.first_attempt()
    while True:
        await steps.check(attempt)
        if reason := stop_reason(steps.attempts, plan, question):
            break
        if plan.samples:
            return await vote(ballot, [attempt], plan, question)
        attempt = await steps.correct(attempt)
    if needs_second_opinion(steps.attempts, plan, question):
        await steps.ask_second_opinion()
    return reason
