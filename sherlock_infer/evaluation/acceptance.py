"""How many answers can go unreviewed, if those with the least confidence go to a person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

Case = tuple[float | None, bool]
"""A confidence, and whether the answer was right."""

CERTAINTY = 0.95
_SHARES_TRIED = 10


@dataclass(frozen=True)
class Cut:
    """The answers with at least this confidence."""

    confidence: float
    accepted: int
    errors: int

    @property
    def most_errors(self) -> float:
        """Clopper and Pearson's upper bound on the share of errors among new accepted answers.
        It is widened so that it holds for all of the cuts that `safest_cut` tries at once."""
        from scipy.special import betaincinv

        level = 1 - (1 - CERTAINTY) / _SHARES_TRIED
        right = self.accepted - self.errors
        return float(betaincinv(self.errors + 1, right, level)) if right else 1.0


def cuts(cases: Iterable[Case]) -> list[Cut]:
    """The strictest first. An answer with no confidence is never accepted."""
    ranked = sorted(
        ((chance, right) for chance, right in cases if chance is not None), reverse=True
    )
    found, accepted, errors = [], 0, 0
    for chance, group in groupby(ranked, key=lambda case: case[0]):
        marks = [right for _, right in group]
        accepted, errors = accepted + len(marks), errors + marks.count(False)
        found.append(Cut(chance, accepted, errors))
    return found


def most_accepted(cases: Iterable[Case], max_error: float) -> int:
    """On these very cases, which flatters the threshold."""
    return max((c.accepted for c in cuts(cases) if c.errors <= max_error * c.accepted), default=0)


def safest_cut(cases: Sequence[Case], max_error: float) -> Cut | None:
    """The cut that accepts most while its bound holds, of those nearest to each tenth."""
    every = cuts(cases)
    for tenth in range(_SHARES_TRIED if every else 0, 0, -1):
        wanted = every[-1].accepted * tenth / _SHARES_TRIED
        cut = min(every, key=lambda each: abs(each.accepted - wanted))
        if cut.most_errors <= max_error:
            return cut
    return None


def fewest_needed(max_error: float) -> int:
    """Accepted answers, even if none of them is wrong."""
    return next(n for n in range(1, 10**6) if Cut(1, n, 0).most_errors <= max_error)
