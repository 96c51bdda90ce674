"""Samples side by side, until the leading answer cannot be overtaken."""

import asyncio

from sherlock_infer.core.trace import Attempt, StopReason
from sherlock_infer.errors import EngineError
from sherlock_infer.method.evidence import answer_groups, lead
from sherlock_infer.method.run import Run


async def vote(run: Run) -> StopReason:
    """Attempts that the run already has count among the `samples`."""
    cast = list(run.attempts)
    ballots = [asyncio.create_task(_ballot(run)) for _ in range(run.strategy.samples - len(cast))]
    failure: EngineError | None = None
    try:
        for done, ballot in enumerate(asyncio.as_completed(ballots), start=1):
            try:
                cast.append(await ballot)
            except EngineError as error:
                failure = error  # The other samples can still decide it.
            counted = [each for each in cast if each.passed or not run.strategy.verified_only]
            sizes = [len(group) for group in answer_groups(counted, run.question.text)]
            if lead(sizes) > len(ballots) - done:
                return "majority"
    finally:
        for ballot in ballots:
            ballot.cancel()
        await asyncio.gather(*ballots, return_exceptions=True)
    if failure:
        raise failure
    return "majority"


async def _ballot(run: Run) -> Attempt:
    attempt = await run.sample()
    if run.strategy.verified_only and attempt.complete:
        await run.verify(attempt)
    return attempt
