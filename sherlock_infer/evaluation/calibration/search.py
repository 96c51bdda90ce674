"""Chooses among candidate policies, and measures how well that choice carries to new questions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sherlock_infer.evaluation.calibration.candidates import Candidate

_FOLDS, _REPEATS = 5, 20
_PRICE_OF_TIME = 0.01
"""Doubling the time must buy a point of accuracy."""


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    cost: float
    """Time, as a multiple of `direct`'s."""


def folds(count: int) -> Iterator[NDArray[np.bool_]]:
    """Masks of held-out questions. Each question is held out equally often."""
    random = np.random.default_rng(0)
    for _ in range(_REPEATS):
        fold_of = random.permutation(count) % _FOLDS
        yield from (fold_of == fold for fold in range(_FOLDS))


def _price(cost: ArrayLike) -> NDArray[np.float64]:
    """The accuracy that a policy owes for taking `cost` times as long as `direct`."""
    return _PRICE_OF_TIME * np.maximum(np.subtract(cost, 1.0), 0.0)


def choose_policy(options: list[Candidate], budget: float) -> tuple[Candidate, Estimate, Estimate]:
    """The policy, its own estimate, and the search's cross-validated one.

    `options[0]` is `direct`, which wins unless the search pays for its time on unseen questions.
    """
    scores = np.array([option.scores for option in options])
    seconds = np.array([option.seconds for option in options]) + 1e-9

    def best_on(questions: NDArray[np.bool_]) -> int:
        costs = seconds[:, questions].sum(axis=1) / seconds[0, questions].sum()
        worth = scores[:, questions].mean(axis=1) - _price(costs)
        return int(np.where(costs <= budget, worth, -np.inf).argmax())

    def estimate(trials: list[tuple[int, NDArray[np.bool_]]]) -> Estimate:
        right = np.concatenate([scores[option, asked] for option, asked in trials])
        spent = np.concatenate([seconds[option, asked] for option, asked in trials])
        return Estimate(float(right.mean()), float(spent.mean() / seconds[0].mean()))

    everything = np.ones(scores.shape[1], dtype=bool)
    unseen = estimate([(best_on(~held_out), held_out) for held_out in folds(len(everything))])
    gain = unseen.accuracy - scores[0].mean()
    best = best_on(everything) if gain > _price(unseen.cost) + 1e-9 else 0
    return options[best], estimate([(best, everything)]), unseen
