"""What is reported of each stage, as shares with 95% intervals."""

from collections.abc import Iterable, Mapping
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
    shared_repaired: Share | None = None
    """Of the first stage's wrong answers."""
    shared_kept: Share | None = None
    repair_p_value: float | None = None
    """Exact paired test that it repairs as many of those as the first stage does."""


class Gain(BaseModel):
    """Over another set of answers to the same questions, as a share of them."""

    share: float
    interval: tuple[float, float]
    p_value: float

    @classmethod
    def between(cls, before: Mapping[str, Outcome], after: Mapping[str, Outcome]) -> Self:
        old, new = (
            [(outcomes[name], float(_is_right(outcomes[name]))) for name in sorted(before)]
            for outcomes in (before, after)
        )
        interval, p_value = paired_difference(old, new)
        share = (sum(score for _, score in new) - sum(score for _, score in old)) / len(old)
        return cls(share=share, interval=interval, p_value=p_value)

    @property
    def is_clear(self) -> bool:
        return self.p_value < 0.05

    def __str__(self) -> str:
        share, low, high = (100 * each for each in (self.share, *self.interval))
        return f"{share:+.1f} ({low:+.1f} to {high:+.1f})"


Gains = dict[str, dict[str, dict[str, Gain]]]
"""By checkpoint, by its mode, and by the checkpoint whose direct answers it is held against."""


class Results(BaseModel):
    format_version: Literal[1] = 1
    stages: dict[str, Measures] = {}
    rivals: dict[str, Measures] = {}
    """The base, and plain fine-tuning."""
    gains: Gains = {}
    serve: str = ""
    """The name of the checkpoint to serve."""
    verdict: str = ""

    @property
    def measures(self) -> dict[str, Measures]:
        return self.rivals | self.stages


def measure(
    own: StoredRun, shared: StoredRun | None = None, first_stage: StoredRun | None = None
) -> Measures:
    direct, corrected = (own.outcomes[arm].values() for arm in (BASELINE, CORRECTED))
    measures = Measures(
        well_formed=Share.among(bool(x.trace and is_well_formed(x.trace.text)) for x in direct),
        direct=Share.among(map(_is_right, direct)),
        corrected=Share.among(map(_is_right, corrected)),
        repaired=Share.among(_after(own, right=False).values()),
        kept=Share.among(_after(own, right=True).values()),
    )
    if shared and first_stage:
        mine, theirs = _after(shared, right=False), _after(first_stage, right=False)
        both = sorted(mine.keys() & theirs.keys())
        before, after = (
            [(run.outcomes[CORRECTED][name], float(repaired[name])) for name in both]
            for run, repaired in ((first_stage, theirs), (shared, mine))
        )
        measures.shared_repaired = Share.among(mine.values())
        measures.shared_kept = Share.among(_after(shared, right=True).values())
        measures.repair_p_value = paired_difference(before, after)[1] if both else 1.0
    return measures


def compare(runs: Mapping[str, StoredRun], rivals: list[str]) -> Gains:
    """Each checkpoint against the rivals, and its corrections against its own first answers."""
    return {
        name: {
            mode: {
                other: Gain.between(runs[other].outcomes[BASELINE], run.outcomes[mode])
                for other in (*rivals, name)
                if (other, mode) != (name, BASELINE)
            }
            for mode in (BASELINE, CORRECTED)
        }
        for name, run in runs.items()
    }


def _after(run: StoredRun, *, right: bool) -> dict[str, bool]:
    """For each draft that was right, or each that was wrong: whether it ended up right."""
    drafts = run.outcomes[BASELINE]
    corrected = run.outcomes[CORRECTED].values()
    return {each.id: _is_right(each) for each in corrected if _is_right(drafts[each.id]) == right}


def _is_right(outcome: Outcome) -> bool:
    return outcome.score == 1
