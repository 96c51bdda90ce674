"""Weighs attempts against each other. Pure functions, which calibration replays on traces."""

import math
from collections.abc import Sequence

from sherlock_infer.answers import same_answer
from sherlock_infer.profiles.schema import ConfidenceModel
from sherlock_infer.trace import Attempt

_PROBABILITY_FLOOR = 1e-3


def probability(attempt: Attempt) -> float:
    """The model's own probability of its answer; 0 if the engine did not give one."""
    return 0.0 if attempt.logprob is None else math.exp(attempt.logprob)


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


def signals(
    chosen: Attempt, attempts: Sequence[Attempt], question: str
) -> tuple[float, float] | None:
    """The log-odds of the best witness for the chosen answer, and the probability of the best
    against it. A correction is no witness: it is sure of whatever it copies."""
    for_it, against = [], [0.0]
    for attempt in attempts:
        if attempt.kind != "correction" and attempt.logprob is not None:
            agrees = attempt is chosen or same_answer(attempt.answer, chosen.answer, question)
            (for_it if agrees else against).append(probability(attempt))
    if not for_it:
        return None
    support = min(max(*for_it, _PROBABILITY_FLOOR), 1 - _PROBABILITY_FLOOR)
    return math.log(support / (1 - support)), max(against)


def confidence(model: ConfidenceModel, support: float, opposition: float) -> float:
    score = model.intercept + model.support * support + model.opposition * opposition
    return (1 + math.tanh(score / 2)) / 2
