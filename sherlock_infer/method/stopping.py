"""When to stop. A pure function of the attempts and their findings."""

from collections.abc import Iterator, Sequence

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.core.trace import Attempt, StopReason
from sherlock_infer.method.fields.repair import doubted_fields
from sherlock_infer.method.plan import Plan
from sherlock_infer.schemas.reading import fields_in


def stop_reason(attempts: Sequence[Attempt], plan: Plan, question: str) -> StopReason | None:
    latest = attempts[-1]
    is_verifier_down = "verifier" in plan.checkers and latest.review and latest.review.error
    if is_verifier_down and (latest.round > 0 or not latest.objectors):
        return "verifier_error"
    if not latest.objectors:
        if latest.passed:
            return "verified"
        if not _wants_recheck(latest, plan) and (reason := _nothing_to_do(latest, plan, question)):
            return reason
    if plan.samples:
        return None
    if latest.verdict("schema") == "no" and not any(each.complete for each in attempts):
        if latest.round >= plan.repair_rounds:
            return "max_rounds"
        is_stuck = (
            latest.round
            and not latest.fresh
            and _has_converged(attempts[-2], latest, plan, question)
        )
        return "converged" if is_stuck else None
    if latest.round > 0 and not latest.complete and latest.verdict("schema") != "no":
        if latest.finish_reason == "stop":
            return "empty_response"
        if any(attempt.complete for attempt in attempts):  # Else another round may yet finish.
            return "token_limit"
    if latest.round >= plan.rounds:
        return "max_rounds"
    if latest.round > 0 and _has_converged(attempts[-2], latest, plan, question):
        return "converged"
    return None


def checkers_for(attempt: Attempt, plan: Plan) -> Iterator[str]:
    """One at a time, since an objection ends a sure answer's exemption from the verifier."""
    if not attempt.complete:  # The image's text may still help to mend JSON that does not fit.
        yield from {"text"} & {*plan.checkers} if fields_in(attempt.answer) else ()
        return
    for name in plan.checkers:
        if name != "verifier" or attempt.objectors or not _is_sure(attempt, plan):
            yield name


def _is_sure(attempt: Attempt, plan: Plan) -> bool:
    is_first = attempt.kind == "answer" and attempt.complete
    return is_first and plan.sure_at < 1 and attempt.probability >= plan.sure_at


def _wants_recheck(attempt: Attempt, plan: Plan) -> bool:
    """Being printed is no proof: a subtotal is printed too."""
    if plan.json_schema is not None and fields_in(attempt.answer):
        return bool(doubted_fields(attempt, plan))
    is_unsure = attempt.logprob is not None and attempt.probability < plan.recheck_below
    return attempt.kind == "answer" and attempt.verdict("text") == "yes" and is_unsure


def _nothing_to_do(latest: Attempt, plan: Plan, question: str) -> StopReason | None:
    if _is_sure(latest, plan):
        return "confident"
    if plan.samples:
        can_repeat = latest.complete and final_answer(latest.answer, question) is not None
        return None if can_repeat else "nothing_to_compare"
    if latest.rewrote is not None and "verifier" not in plan.checkers:
        return "no_objection"  # To reread a repaired JSON answer would disturb its other fields.
    if plan.rereads or "verifier" in plan.checkers or (latest.round > 0 and not latest.complete):
        return None
    if not plan.checkers and not (plan.json_schema is not None and plan.rounds):
        return "max_rounds"
    if latest.kind == "draft" and plan.select == "last":
        return None  # No second opinion will follow, and the model has not been heard.
    if latest.complete:
        return "no_objection"
    return "empty_response" if latest.finish_reason == "stop" else "token_limit"


def _has_converged(draft: Attempt, revision: Attempt, plan: Plan, question: str) -> bool:
    if plan.early_stop == "answer":
        return same_answer(draft.answer, revision.answer, question)
    # With no critique and no sampling, the same draft can only give the same revision again.
    has_critique = revision.review and not revision.passed
    if plan.early_stop == "off" or has_critique or plan.correction_temperature:
        return False
    if revision.fresh and revision.objectors:  # The evidence did not change its mind.
        return same_answer(draft.answer, revision.answer, question)
    return revision.text == draft.text
