"""The chance that an answer is right, from the attempts and their findings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.core.trace import Attempt
from sherlock_infer.profiles.schema import ConfidenceModel

_PROBABILITY_FLOOR = 1e-3


class Signals(NamedTuple):
    """What is known of an answer. A correction that saw a draft is sure of what it copies, so its
    probability says nothing."""

    support: float
    """Log-odds of the surest witness for it."""
    agreement: float
    """Log of the number of witnesses for it."""
    opposition: float
    """Probability of the surest witness against it."""
    printed: float
    unprinted: float
    passed: float
    """Whether the verifier passed it."""
    rejected: float
    """How often the verifier or a user's checker said no to it."""


def signals(chosen: Attempt, attempts: Sequence[Attempt], question: str) -> Signals | None:
    """None where a chance means nothing: for prose, a refusal, or an answer that was cut off."""
    if not chosen.complete or final_answer(chosen.answer, question) is None:
        return None
    for_it: list[float] = []
    against, rejections = [0.0], 0
    for attempt in attempts:
        agrees = attempt is chosen or same_answer(attempt.answer, chosen.answer, question)
        rejections += agrees and attempt.is_rejected
        if attempt.is_witness and attempt.complete and attempt.logprob is not None:
            (for_it if agrees else against).append(attempt.probability)
    if not for_it:
        return None
    best = min(max(*for_it, _PROBABILITY_FLOOR), 1 - _PROBABILITY_FLOOR)
    return Signals(
        support=math.log(best / (1 - best)),
        agreement=math.log(len(for_it)),
        opposition=max(against),
        printed=chosen.verdict("text") == "yes",
        unprinted=chosen.verdict("text") == "no",
        passed=chosen.passed,
        rejected=rejections,
    )


def confidence(model: ConfidenceModel, seen: Signals) -> float:
    """Whatever the weights, agreement never lowers it, and a rejection leaves it under a half."""
    weights = dict(model) | {"agreement": max(model.agreement, 0)}
    terms = {name: weights[name] * value for name, value in seen._asdict().items()}
    rejection = terms.pop("rejected")
    score = model.intercept + sum(terms.values())
    if seen.rejected and not seen.passed:
        score = min(score, 0)
    return (1 + math.tanh((score + rejection) / 2)) / 2
