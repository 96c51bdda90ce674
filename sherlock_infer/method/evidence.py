"""Weighs attempts against each other. Pure functions, which calibration replays on traces."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.core.trace import Attempt
from sherlock_infer.profiles.schema import ConfidenceModel

_PROBABILITY_FLOOR = 1e-3


def probability(attempt: Attempt) -> float:
    """The model's own probability of its answer; 0 if the engine did not give one."""
    return 0.0 if attempt.logprob is None else math.exp(attempt.logprob)


def is_prose(attempt: Attempt, question: str) -> bool:
    """Prose has no short answer that another attempt could repeat, or that is right or wrong."""
    return final_answer(attempt.answer, question) is None


def answer_groups(attempts: Sequence[Attempt], question: str) -> list[list[Attempt]]:
    """The complete attempts, grouped by answer, in order of first appearance."""
    groups: list[list[Attempt]] = []
    for attempt in attempts:
        if attempt.complete:
            for group in groups:
                if same_answer(group[0].answer, attempt.answer, question):
                    group.append(attempt)
                    break
            else:
                groups.append([attempt])
    return groups


def weight(group: Sequence[Attempt]) -> float:
    return sum(map(probability, group))


def lead(scores: Sequence[float]) -> float:
    """How far the best score is ahead of the next."""
    best, runner_up, *_ = sorted([*scores, 0, 0], reverse=True)
    return best - runner_up


class Signals(NamedTuple):
    """What the witnesses say of an answer. A correction is none: it is sure of what it copies."""

    support: float
    """Log-odds of the surest witness for it."""
    agreement: float
    """Log of the number of witnesses for it."""
    opposition: float
    """Probability of the surest witness against it."""


def signals(chosen: Attempt, attempts: Sequence[Attempt], question: str) -> Signals | None:
    for_it: list[float] = []
    against = [0.0]
    for attempt in attempts:
        if attempt.kind != "correction" and attempt.logprob is not None:
            agrees = attempt is chosen or same_answer(attempt.answer, chosen.answer, question)
            (for_it if agrees else against).append(probability(attempt))
    if not for_it:
        return None
    best = min(max(*for_it, _PROBABILITY_FLOOR), 1 - _PROBABILITY_FLOOR)
    return Signals(math.log(best / (1 - best)), math.log(len(for_it)), max(against))


def confidence(model: ConfidenceModel, seen: Signals) -> float:
    terms = (getattr(model, name) * value for name, value in seen._asdict().items())
    return (1 + math.tanh((model.intercept + sum(terms)) / 2)) / 2
