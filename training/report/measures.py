"""What is reported of each stage, as shares with 95% intervals."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel

from sherlock_infer.evaluation import BASELINE, Outcome, StoredRun
from sherlock_infer.evaluation.statistics import paired_difference, wilson
from training.data.perturbation import is_well_formed

CORRECTED = "correct"


class Share(BaseModel):
    count: int
    of: int
    interval: tuple[float, float] | None
    """Wilson's."""

    @classmethod
    def among(cls, cases: Iterable[bool]) -> Self:
        cases = list(cases)
        interval = wilson(sum(cases), len(cases)) if cases else None
        return cls(count=sum(cases), of=len(cases), interval=interval)

    def __str__(self) -> str:
        if self.interval is None:
            return "no cases"
        low, high = (round(100 * bound) for bound in self.interval)
        return f"{self.count}/{self.of} ({low}-{high}%)"


class Measures(BaseModel):
    well_formed: Share
    direct: Share
    corrected: Share
    repaired: Share
    kept: Share
    shared_repaired: Share
    """Of the first stage's wrong answers."""
    shared_kept: Share
    repair_p_value: float
    """Exact paired test that it repairs as many of those as the first stage does."""


class Results(BaseModel):
    format_version: Literal[1] = 1
    stages: dict[str, Measures] = {}


def measure(own: StoredRun, shared: StoredRun, first_stage: StoredRun) -> Measures:
    direct, corrected = (own.outcomes[arm].values() for arm in (BASELINE, CORRECTED))
    mine, theirs = _after(shared, right=False), _after(first_stage, right=False)
    both = sorted(mine.keys() & theirs.keys())
    before, after = (
        [(run.outcomes[CORRECTED][name], float(repaired[name])) for name in both]
        for run, repaired in ((first_stage, theirs), (shared, mine))
    )
    return Measures(
        well_formed=Share.among(bool(x.trace and is_well_formed(x.trace.text)) for x in direct),
        direct=Share.among(map(_is_right, direct)),
        corrected=Share.among(map(_is_right, corrected)),
        repaired=Share.among(_after(own, right=False).values()),
        kept=Share.among(_after(own, right=True).values()),
        shared_repaired=Share.among(mine.values()),
        shared_kept=Share.among(_after(shared, right=True).values()),
        repair_p_value=paired_difference(before, after)[1] if both else 1.0,
    )


def _after(run: StoredRun, *, right: bool) -> dict[str, bool]:
    """For each draft that was right, or each that was wrong: whether it ended up right."""
    drafts = run.outcomes[BASELINE]
    corrected = run.outcomes[CORRECTED].values()
    return {each.id: _is_right(each) for each in corrected if _is_right(drafts[each.id]) == right}


def _is_right(outcome: Outcome) -> bool:
    return outcome.score == 1
