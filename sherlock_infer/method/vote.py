"""Samples in waves, until the leading answer cannot be overtaken."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from sherlock_infer.answers import final_answer, group_answers, is_refusal
from sherlock_infer.answers.notation import words
from sherlock_infer.core.trace import Attempt, StopReason
from sherlock_infer.errors import EngineError
from sherlock_infer.method.plan import Plan

_WORDS_COMPARED = 2000
_BARE_TOKENS = 32


async def vote(
    ballot: Callable[[], Coroutine[Any, Any, Attempt]],
    cast: list[Attempt],
    plan: Plan,
    question: str,
) -> StopReason:
    """The attempts that are already `cast` count among the samples."""
    ballots: list[asyncio.Task[Attempt]] = []
    given = len(cast)
    failure: EngineError | None = None
    try:
        while (started := given + len(ballots)) < plan.samples:
            wave = [asyncio.create_task(ballot()) for _ in range(_wave(cast, started, plan))]
            ballots += wave
            for finished in asyncio.as_completed(wave):
                try:
                    cast.append(await finished)
                except EngineError as error:
                    failure = error  # The other samples can still decide it.
                    continue
                if _is_decided(cast, plan, question):
                    return _reason(cast, plan, question)
    finally:
        for task in ballots:
            task.cancel()
        await asyncio.gather(*ballots, return_exceptions=True)
    if failure:
        raise failure
    return _reason(cast, plan, question)


def tally(attempts: Sequence[Attempt], plan: Plan, question: str) -> list[list[Attempt]]:
    """The voters by answer, the winner first. If the checkers approve of none, all of them vote."""
    voters = _approved(attempts, plan) or [each for each in attempts if each.complete]
    groups = _groups(voters, question)
    is_short = [final_answer(each.answer, question) is not None for each in voters]
    mostly_short = 2 * sum(is_short) >= len(voters)
    said = [set(words(each.answer[:_WORDS_COMPARED])) for each in voters]

    def rank(group: list[Attempt]) -> tuple[bool, float, float]:
        has_majority = 2 * len(group) > len(voters)
        if mostly_short:
            votes = len(group) * any(final_answer(each.answer, question) for each in group)
            return has_majority, votes, sum(each.probability for each in group)
        if is_refusal(group[0].answer):
            return has_majority, 0, 0
        own = set(words(group[0].answer[:_WORDS_COMPARED]))  # Prose: the most typical sample.
        return has_majority, sum(len(own & other) / (len(own | other) or 1) for other in said), 0

    return sorted(groups, key=rank, reverse=True)


def _wave(cast: Sequence[Attempt], started: int, plan: Plan) -> int:
    """Two short samples may decide it. A third wave would cost more time than it saves tokens."""
    may_suffice = not plan.trained and plan.json_schema is None and all(map(_is_bare, cast))
    return (min(2, plan.samples) if started < 2 and may_suffice else plan.samples) - started


def _is_decided(cast: Sequence[Attempt], plan: Plan, question: str) -> bool:
    groups = sorted(_groups(_approved(cast, plan), question), key=len, reverse=True)
    best, runner_up = _two_largest(groups)
    if best < 2 or best == runner_up:
        return False
    # A sample that failed might have voted the other way, like one that is still running.
    if best - runner_up > plan.samples - len(cast):
        return True
    if plan.json_schema is not None or not all(map(_is_bare, cast)):
        return False
    # More samples would only find out which answer is likeliest, and the model has said so.
    lead, *others = map(_chance, groups)
    unseen = 1 - _chance(cast)
    return unseen >= 0 and lead > max(others, default=0) + unseen


def _is_bare(attempt: Attempt) -> bool:
    """It has no reasoning, so the probability of its answer depends on nothing but the prompt."""
    is_short = attempt.usage.completion_tokens <= _BARE_TOKENS
    return is_short and attempt.text == attempt.answer and not attempt.thinking


def _chance(attempts: Sequence[Attempt]) -> float:
    """That a sample is one of these texts."""
    logprobs = {each.text: each.logprob for each in attempts if each.complete}
    return sum(math.exp(logprob) for logprob in logprobs.values() if logprob is not None)


def _reason(cast: Sequence[Attempt], plan: Plan, question: str) -> StopReason:
    groups = tally(cast, plan, question)
    best, runner_up = _two_largest(groups)
    if best > 1 and 2 * best > sum(map(len, groups)):
        return "majority"
    if len(groups) < 2 or final_answer(groups[0][0].answer, question) is None:
        return "nothing_to_compare"
    if len(groups[0]) == 1:
        return "no_agreement"
    return "plurality" if len(groups[0]) > runner_up else "tie"


def _approved(attempts: Sequence[Attempt], plan: Plan) -> list[Attempt]:
    needs_pass = "verifier" in plan.checkers
    return [
        a for a in attempts if a.complete and not a.is_rejected and (a.passed or not needs_pass)
    ]


def _groups(voters: Sequence[Attempt], question: str) -> list[list[Attempt]]:
    places = group_answers([each.answer for each in voters], question)
    return [[voters[place] for place in group] for group in places]


def _two_largest(groups: list[list[Attempt]]) -> tuple[int, int]:
    best, runner_up, *_ = sorted([*map(len, groups), 0, 0], reverse=True)
    return best, runner_up
