"""A benchmark's score, and 95% intervals. Differences are paired: the effects are about a point."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sherlock_infer.evaluation.store import Outcome

Scored = Sequence[tuple[Outcome, float]]
"""Each outcome only says which groups its score belongs to."""
Interval = tuple[float, float]

_Z = 1.959964
_RESAMPLES = 2000


def accuracy(scored: Scored) -> float | None:
    return fmean(tallies(scored).values()) if scored else None


def tallies(scored: Scored) -> dict[str, float]:
    by_tally = defaultdict(list)
    for (tally, _, _), score in _group_scores(scored).items():
        by_tally[tally].append(score)
    return {tally: fmean(scores) for tally, scores in by_tally.items()}


def accuracy_interval(scored: Scored) -> Interval | None:
    if not scored:
        return None
    if (marks := _independent_marks(scored)) is not None:
        return wilson(sum(marks), len(marks))
    return _percentiles(_resampled(scored))


def wilson(right: int, n: int) -> Interval:
    centre = (right + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(right * (n - right) / n + _Z**2 / 4) / (n + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def paired_difference(before: Scored, after: Scored) -> tuple[Interval, float]:
    """The interval and two-sided p-value of `after` less `before`, on the same questions."""
    old, new = _independent_marks(before), _independent_marks(after)
    if old is None or new is None:
        differences = _resampled(after) - _resampled(before)
        tail = min((differences <= 0).sum(), (differences >= 0).sum())
        return _percentiles(differences), min(1.0, 2 * (int(tail) + 1) / (_RESAMPLES + 1))
    fixed = sum(now and not was for was, now in zip(old, new, strict=True))
    broken = sum(was and not now for was, now in zip(old, new, strict=True))
    return _bonett_price(fixed, broken, len(old)), _mcnemar(fixed, broken)


def _bonett_price(fixed: int, broken: int, n: int) -> Interval:
    """Unlike a bootstrap, it does not shrink to nothing when few answers changed."""
    up, down = (fixed + 1) / (n + 2), (broken + 1) / (n + 2)
    half = _Z * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return max(-1.0, up - down - half), min(1.0, up - down + half)


def _mcnemar(fixed: int, broken: int) -> float:
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))


def _group_scores(scored: Scored) -> dict[tuple[str, str, str], float]:
    """By tally, cluster and group. A group scores as its worst row."""
    scores: dict[tuple[str, str, str], float] = {}
    for outcome, score in scored:
        for tally, group in (outcome.groups or {"rows": outcome.id}).items():
            key = (tally, outcome.cluster or outcome.id, group)
            scores[key] = min(score, scores.get(key, score))
    return scores


def _independent_marks(scored: Scored) -> list[bool] | None:
    """Right or wrong for each cluster, if the score is no more than the mean of those."""
    scores = _group_scores(scored)
    is_one_each = len({cluster for _, cluster, _ in scores}) == len(scores)
    if (
        is_one_each
        and len({tally for tally, _, _ in scores}) == 1
        and set(scores.values()) <= {0, 1}
    ):
        return [score == 1 for score in scores.values()]
    return None


def _resampled(scored: Scored) -> Any:
    """The score on seeded resamples of the clusters: the same resamples for the same questions."""
    import numpy

    scores = _group_scores(scored)
    names, columns = numpy.unique([tally for tally, _, _ in scores], return_inverse=True)
    clusters, rows = numpy.unique([cluster for _, cluster, _ in scores], return_inverse=True)
    sums, counts = numpy.zeros((2, len(clusters), len(names)))
    numpy.add.at(sums, (rows, columns), list(scores.values()))
    numpy.add.at(counts, (rows, columns), 1)
    generator, n = numpy.random.default_rng(0), len(clusters)
    results = []
    for _ in range(_RESAMPLES):
        weights = numpy.bincount(generator.integers(n, size=n), minlength=n).astype(float)
        drawn = weights @ counts
        results.append(((weights @ sums)[drawn > 0] / drawn[drawn > 0]).mean())
    return numpy.array(results)


def _percentiles(values: Any) -> Interval:
    ordered, tail = sorted(values.tolist()), len(values) // 40
    return ordered[tail], ordered[-1 - tail]
