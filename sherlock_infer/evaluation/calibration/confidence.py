"""Fits the logistic model that turns free signals into a chance of being right."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sherlock_infer.core.trace import Attempt, FieldResult, Trace
from sherlock_infer.evaluation import Outcome
from sherlock_infer.evaluation.calibration.search import folds
from sherlock_infer.evaluation.scoring.fields import field_scores, without_indices
from sherlock_infer.method.confidence import Signals, signals
from sherlock_infer.method.fields.results import field_signals
from sherlock_infer.profiles.schema import ConfidenceModel
from sherlock_infer.schemas.reading import fields_in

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
        attempts = _beside(chosen, trace)
        if not (by_field and trace.fields):
            return cls.plain(signals(chosen, attempts, trace.question), outcome.score)
        scores = field_scores(trace.answer, outcome.gold)
        is_assembled = chosen.images is None and any(each.images for each in trace.attempts)
        seen = _from_pages(trace) if is_assembled else field_signals(chosen, attempts)
        return cls([(seen[at], scores.get(at, math.nan)) for at in seen], outcome.score == 1)


def _beside(attempt: Attempt, trace: Trace) -> list[Attempt]:
    """The attempts at the same pages. What other pages gave is no evidence for or against it."""
    attempts = [*trace.attempts, *filter(None, [trace.second_opinion])]
    return [each for each in attempts if each.images == attempt.images]


def _from_pages(trace: Trace) -> dict[str, Signals | None]:
    """Each field's signals in the part that gave its value."""
    given = defaultdict(list)
    for attempt in reversed(trace.attempts):
        if attempt.images and attempt.complete:
            for at, seen in field_signals(attempt, _beside(attempt, trace)).items():
                key = without_indices(at), repr(fields_in(attempt.answer)[at])
                given[key].append((attempt.images, seen))

    def own(at: str, field: FieldResult) -> Signals | None:
        pages = {region.image for region in field.regions}
        found = given[without_indices(at), repr(field.value)]
        return next((seen for images, seen in found if pages <= {*images}), None)

    return {at: own(at, field) for at, field in (trace.fields or {}).items()}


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
