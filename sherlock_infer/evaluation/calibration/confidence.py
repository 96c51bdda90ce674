"""Fits the logistic model that turns free signals into a chance of being right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sherlock_infer.evaluation import Outcome
from sherlock_infer.evaluation.calibration.search import folds
from sherlock_infer.evaluation.scoring.fields import field_scores
from sherlock_infer.method.confidence import Signals, signals
from sherlock_infer.method.fields import field_signals
from sherlock_infer.profiles.schema import ConfidenceModel

Floats = NDArray[np.float64]

_NAMES = ("intercept", *Signals._fields)
_PRIOR = ConfidenceModel(intercept=0, support=0, agreement=0, opposition=0)
_AGAINST = ("opposition", "unprinted", "rejected")


@dataclass(frozen=True)
class Result:
    """One answer: the signals and score of each of its fields, or of it as a whole."""

    parts: list[tuple[Signals | None, float]]
    is_right: bool

    @classmethod
    def plain(cls, seen: Signals | None, score: float | None) -> Self:
        return cls([(seen, score or 0.0)], score == 1)

    @classmethod
    def stored(cls, outcome: Outcome, *, by_field: bool) -> Self:
        if (trace := outcome.trace) is None:
            return cls([], False)
        chosen = trace.attempts[trace.chosen]
        attempts = [*trace.attempts, *filter(None, [trace.second_opinion])]
        if not (by_field and trace.fields):
            return cls.plain(signals(chosen, attempts, trace.question), outcome.score)
        scores = field_scores(trace.answer, outcome.gold)
        seen = field_signals(chosen, attempts)
        return cls([(seen[at], scores.get(at, math.nan)) for at in seen], outcome.score == 1)


@dataclass(frozen=True)
class ConfidenceFit:
    model: ConfidenceModel
    brier: float
    """Cross-validated mean squared error."""
    constant_brier: float
    """The same for always quoting the overall accuracy."""
    unseen: list[ConfidenceModel]
    """For each question, weights that were fitted without it."""


def fit_confidence(by_mode: Sequence[Sequence[Result]]) -> ConfidenceFit | None:
    """Fitted on every mode's results, since all carry it. None without log-probabilities."""
    count = len(by_mode[0])
    usable = [
        (question, 1.0, *seen, score)
        for results in by_mode
        for question, result in enumerate(results)
        for seen, score in result.parts
        if seen and not math.isnan(score)  # A field may have no label.
    ]
    if len({question for question, *_ in usable}) < count / 4:
        return None
    table = np.array(usable)
    questions, inputs, right = table[:, 0].astype(int), table[:, 1:-1], table[:, -1]
    errors, unseen = [], [_PRIOR] * count
    for held_out in folds(count):
        test = held_out[questions]  # One question's results stay on one side.
        weights = _fit(inputs[~test], right[~test])
        errors.append(_chance(inputs[test] @ weights) - right[test])
        model = _model(weights)
        unseen = [model if is_out else old for is_out, old in zip(held_out, unseen, strict=True)]
    brier = float(np.mean(np.concatenate(errors) ** 2))
    return ConfidenceFit(_model(_fit(inputs, right)), brier, float(right.var()), unseen)


def _model(weights: Floats) -> ConfidenceModel:
    return ConfidenceModel(**dict(zip(_NAMES, weights.round(3), strict=True)))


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
