"""Fits `auto`'s policy and the confidence model from an evaluation's traces. No model is called."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sherlock_infer.errors import InputError
from sherlock_infer.evaluation import BASELINE, Outcome, StoredRun
from sherlock_infer.evaluation.calibration.candidates import candidates
from sherlock_infer.evaluation.calibration.confidence import ConfidenceFit, fit_confidence
from sherlock_infer.evaluation.calibration.search import Estimate, choose_policy
from sherlock_infer.profiles import Policy, Profile

MIN_QUESTIONS = 20


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    """The evaluated profile, with the policy in it."""
    policy: Policy
    questions: int
    direct_accuracy: float
    fitted: Estimate
    """The policy on the questions that it was chosen on, which flatters it."""
    cross_validated: Estimate
    """The search on questions that it did not see."""
    confidence: ConfidenceFit | None


def calibrate(runs: StoredRun | Sequence[StoredRun], budget: float = 2.0) -> Calibration:
    """`budget` is the most time that `auto` may take on average, as a multiple of `direct`'s.

    Several runs of one model in the same modes are fitted together.
    """
    run, *others = [runs] if isinstance(runs, StoredRun) else runs
    arms = _comparable(run)
    for other in others:
        for part in ("generator", "arms"):
            if getattr(other.settings, part) != getattr(run.settings, part):
                raise InputError(f"{other.folder} and {run.folder} differ in their model or modes.")
        for arm, outcomes in _comparable(other).items():
            arms[arm] += outcomes
    with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop of its own.
        work = candidates(arms, run.settings.arms, run.profile)
        options = thread.submit(asyncio.run, work).result()
    best, fitted, cross_validated = choose_policy(options, budget)
    confidence = fit_confidence(best, arms)
    policy = best.policy.model_copy(update={"confidence": confidence and confidence.model})
    return Calibration(
        profile=run.profile.model_copy(update={"auto": policy}),
        policy=policy,
        questions=len(arms[BASELINE]),
        direct_accuracy=float(options[0].scores.mean()),
        fitted=fitted,
        cross_validated=cross_validated,
        confidence=confidence,
    )


def _comparable(run: StoredRun) -> dict[str, list[Outcome]]:
    """Each arm's outcomes, in one order, for the questions that every arm answered and scored."""
    scored = {
        arm: {each.id for each in outcomes.values() if each.trace and each.score is not None}
        for arm, outcomes in run.outcomes.items()
    }
    ids = sorted(set.intersection(*scored.values()))
    if len(ids) < MIN_QUESTIONS:
        counts = ", ".join(f"{arm} has {len(each)}" for arm, each in scored.items())
        raise InputError(
            f"Calibration needs {MIN_QUESTIONS} questions that were scored in every mode, and "
            f"{run.folder} has {len(ids)} ({counts}). A few hundred are better."
        )
    return {arm: [outcomes[each] for each in ids] for arm, outcomes in run.outcomes.items()}
