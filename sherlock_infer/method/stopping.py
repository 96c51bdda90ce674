"""When to stop correcting. A pure function of the attempts, so stored traces can replay it."""

from collections.abc import Sequence

from sherlock_infer.answers import same_answer
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt, StopReason


def stop_reason(attempts: Sequence[Attempt], strategy: Strategy) -> StopReason | None:
    latest = attempts[-1]
    if latest.passed:
        return "verified"
    if latest.round > 0 and not latest.complete:
        if latest.finish_reason == "stop":
            return "empty_response"
        if any(attempt.complete for attempt in attempts):  # Else another round may yet finish.
            return "token_limit"
    if strategy.mode == "direct" or latest.round >= strategy.rounds:
        return "max_rounds"
    if latest.round > 0 and _has_converged(attempts[-2], latest, strategy):
        return "converged"
    return None


def _has_converged(draft: Attempt, revision: Attempt, strategy: Strategy) -> bool:
    if strategy.early_stop == "answer":
        return same_answer(draft.answer, revision.answer)
    # With no critique and no sampling, the same draft can only give the same revision again.
    repeatable = strategy.mode == "correct" and strategy.correction_temperature == 0
    return strategy.early_stop == "exact" and repeatable and revision.text == draft.text
