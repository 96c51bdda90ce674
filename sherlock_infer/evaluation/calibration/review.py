"""Finds the confidence above which answers can go unreviewed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sherlock_infer.evaluation.acceptance import Cut, cuts, fewest_needed, safest_cut
from sherlock_infer.evaluation.calibration.confidence import ConfidenceFit, Result
from sherlock_infer.method.confidence import confidence
from sherlock_infer.profiles.schema import ConfidenceModel


@dataclass(frozen=True)
class Review:
    max_error: float
    cut: Cut | None
    """None if no threshold can be shown to hold."""
    needed: int
    """The fewest accepted answers that could show it, if none of them were wrong."""
    right: int

    @property
    def below(self) -> float:
        return self.cut.confidence if self.cut else 1.0


def find_review(results: Sequence[Result], fit: ConfidenceFit | None, max_error: float) -> Review:
    """Each answer is ranked by weights that were fitted without it. The share that is safe by
    that ranking becomes a threshold for the final weights, under which the bound must hold too."""
    cut = None
    if fit:
        unseen = [
            (_chance(each, model), each.is_right)
            for each, model in zip(results, fit.unseen, strict=True)
        ]
        final = cuts((_chance(each, fit.model), each.is_right) for each in results)
        if safe := safest_cut(unseen, max_error):
            tied = next(each.accepted for each in final if each.accepted >= safe.accepted)
            holding = [c for c in final if c.accepted <= tied and c.most_errors <= max_error]
            cut = holding[-1] if holding else None
    return Review(max_error, cut, fewest_needed(max_error), sum(each.is_right for each in results))


def _chance(result: Result, model: ConfidenceModel) -> float | None:
    chances = [confidence(model, seen) for seen, _ in result.parts if seen]
    return math.prod(chances) if chances and len(chances) == len(result.parts) else None
