"""Fits `auto`'s policy and the confidence model from an evaluation's traces. No model is called."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean

from sherlock_infer.errors import InputError
from sherlock_infer.evaluation import BASELINE, Outcome, StoredRun
from sherlock_infer.evaluation.calibration.candidates import candidates
from sherlock_infer.evaluation.calibration.confidence import ConfidenceFit, Result, fit_confidence
from sherlock_infer.evaluation.calibration.review import Review, find_review
from sherlock_infer.evaluation.calibration.search import Estimate, choose_policy
from sherlock_infer.method.confidence import signals
from sherlock_infer.profiles import Policy, Profile

MIN_QUESTIONS = 20


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    """The evaluated profile, with the policy in it."""
    policy: Policy
    questions: int
    direct_accuracy: float
    fitted: Estimate | None
    """The policy on the questions that it was chosen on, which flatters it. None for
    runs with a JSON schema, which keep the policy that was evaluated."""
    cross_validated: Estimate | None
    """The search on questions that it did not see."""
    confidence: ConfidenceFit | None
    review: Review | None
    mode: str
    """The mode for which the review threshold holds."""


def calibrate(
    runs: StoredRun | Sequence[StoredRun], budget: float = 2.0, max_error: float | None = None
) -> Calibration:
    """`budget` is the most time that `auto` may take on average, as a multiple of `direct`'s.

    `max_error` is the share of wrong answers to allow among those that are not marked for review.
    Several runs of one model in the same modes are fitted together.
    """
    if max_error is not None and not 0.001 <= max_error < 1:
        raise InputError("--max-error is a share from 0.001 to under 1, such as 0.05 for 5%.")
    run, *others = [runs] if isinstance(runs, StoredRun) else runs
    arms = _comparable(run)
    for other in others:
        for part in ("generator", "arms"):
            if getattr(other.settings, part) != getattr(run.settings, part):
                raise InputError(f"{other.folder} and {run.folder} differ in their model or modes.")
        for arm, outcomes in _comparable(other).items():
            arms[arm] += outcomes
    by_field = _has_schema(run)
    by_mode = {arm: [Result.stored(each, by_field=by_field) for each in arms[arm]] for arm in arms}
    mode, fitted, cross_validated = "auto", None, None
    if by_field:
        mode = mode if mode in arms else list(arms)[-1]
        trained = run.profile.trained_to_correct
        policy = run.profile.auto or Policy(then="correct" if trained else "direct")
        results, every_mode = by_mode[mode], list(by_mode.values())
    else:
        with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop of its own.
            work = candidates(arms, run.settings.arms, run.profile)
            options = thread.submit(asyncio.run, work).result()
        best, fitted, cross_validated = choose_policy(options, budget)
        kept = {"recheck_fields_below", "field_confidence"}  # Plain questions say nothing of these.
        policy = best.policy.model_copy(
            update={k: v for k, v in run.profile.auto or () if k in kept}
        )
        results = [
            Result.plain(signals(r.chosen, r.everything, r.question), r.score) for r in best.replays
        ]
        every_mode = [results, *by_mode.values()]
    fit = fit_confidence(every_mode)
    policy = policy.model_copy(
        update={"field_confidence" if by_field else "confidence": fit and fit.model}
    )
    review = None if max_error is None else find_review(results, fit, max_error)
    return Calibration(
        profile=run.profile.model_copy(
            update={"auto": policy, "review_below": review and review.below}
        ),
        policy=policy,
        questions=len(arms[BASELINE]),
        direct_accuracy=fmean(each.score or 0 for each in arms[BASELINE]),
        fitted=fitted,
        cross_validated=cross_validated,
        confidence=fit,
        review=review,
        mode=mode,
    )


def _has_schema(run: StoredRun) -> bool:
    return run.settings.arms[BASELINE].get("json_schema") is not None


def _comparable(run: StoredRun) -> dict[str, list[Outcome]]:
    """Each arm's outcomes, in one order, for the questions that every arm answered and scored."""
    has_schema = _has_schema(run)  # Then a row that never fitted is simply a wrong one.
    scored = {
        arm: {
            each.id
            for each in outcomes.values()
            if (each.trace or has_schema) and each.score is not None
        }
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
