"""Fits the logistic model that turns free signals into a chance of being right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sherlock_infer.evaluation import Outcome
from sherlock_infer.evaluation.calibration.candidates import Candidate
from sherlock_infer.evaluation.calibration.search import folds
from sherlock_infer.method.confidence import Signals, signals
from sherlock_infer.profiles.schema import ConfidenceModel

Floats = NDArray[np.float64]

_NAMES = ("intercept", *Signals._fields)
_PRIOR = ConfidenceModel(intercept=0, support=0, agreement=0, opposition=0)
_AGAINST = ("opposition", "unprinted", "rejected")


@dataclass(frozen=True)
class ConfidenceFit:
    model: ConfidenceModel
    brier: float
    """Cross-validated mean squared error."""
    constant_brier: float
    """The same for always quoting the overall accuracy."""


def fit_confidence(policy: Candidate, arms: dict[str, list[Outcome]]) -> ConfidenceFit | None:
    """Fitted on every mode's results, since all carry it. None without log-probabilities."""
    results = [
        (question, signals(each.chosen, each.attempts, each.question), each.score)
        for question, each in enumerate(policy.replays)
    ]
    for outcomes in arms.values():
        for question, outcome in enumerate(outcomes):
            if trace := outcome.trace:
                seen = signals(trace.attempts[trace.chosen], trace.attempts, trace.question)
                results.append((question, seen, outcome.score or 0.0))
    usable = [(question, 1.0, *seen, score) for question, seen, score in results if seen]
    if len({question for question, *_ in usable}) < len(policy.replays) / 4:
        return None
    table = np.array(usable)
    questions, inputs, right = table[:, 0].astype(int), table[:, 1:-1], table[:, -1]
    errors = []
    for held_out in folds(len(policy.replays)):
        test = held_out[questions]  # One question's results stay on one side.
        errors.append(_chance(inputs[test] @ _fit(inputs[~test], right[~test])) - right[test])
    weights = zip(_NAMES, _fit(inputs, right).round(3), strict=True)
    brier = float(np.mean(np.concatenate(errors) ** 2))
    return ConfidenceFit(ConfidenceModel(**dict(weights)), brier, float(right.var()))


def _chance(scores: Floats) -> Floats:
    return np.asarray((1 + np.tanh(scores / 2)) / 2)


def _fit(inputs: Floats, right: Floats) -> Floats:
    """A unit ridge keeps the weights finite, and at their defaults where the data says nothing.
    Evidence for an answer may not count against it, whatever a small sample suggests."""
    prior = np.array([getattr(_PRIOR, name) for name in _NAMES])

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, offset = inputs @ weights, weights - prior
        value = (np.logaddexp(0, scores) - right * scores).sum() + offset @ offset / 2
        return float(value), inputs.T @ (_chance(scores) - right) + offset

    bounds = [(None, None), *((None, 0) if name in _AGAINST else (0, None) for name in _NAMES[1:])]
    return np.asarray(minimize(loss, prior, jac=True, bounds=bounds).x)
