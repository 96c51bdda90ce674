"""Says what happened to the answer: whether it was changed, and what stands for or against it."""

from collections.abc import Sequence

from sherlock_infer.answers import final_answer, is_refusal, same_answer
from sherlock_infer.core.trace import Attempt, Outcome
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.vote import tally


def outcome(chosen: Attempt, attempts: Sequence[Attempt], plan: Plan, question: str) -> Outcome:
    """`attempts` include the second opinion."""
    if not chosen.complete:
        return "unchecked"
    complete = [each for each in attempts if each.complete]
    others = [each for each in complete if each is not chosen]
    same = [each for each in others if same_answer(each.answer, chosen.answer, question)]
    first = next(each for each in attempts if each.complete or each.kind == "draft")
    changed = plan.answers_first and not any(first is each for each in (chosen, *same))
    if chosen.objectors or (not chosen.passed and any(each.is_rejected for each in same)):
        return "disputed"
    is_short = final_answer(chosen.answer, question) is not None
    approved = _is_approved(chosen, is_short)
    if plan.samples and others:
        sizes = [len(group) for group in tally(complete, plan, question)]
        if (sizes[0] > 1 or chosen.passed) and 2 * sizes[0] > sum(sizes):
            return "corrected" if changed else "supported"
        return "disputed" if is_short else "unchecked"
    if changed:
        copied = any(each is not first and each.answer == first.answer for each in others)
        seconded = any(each.is_witness or chosen.is_witness for each in same)
        on_evidence = approved or first.objectors or seconded or plan.trained
        if on_evidence or (is_short and chosen.is_witness and not copied):
            return "corrected"
        return "disputed" if is_short or first.kind == "draft" else "unchecked"
    if chosen.passed:
        return "supported"
    # A correction is no witness to what it copies, unless it was trained to review a stranger's.
    reviews_draft = plan.trained and first.kind == "draft"
    if any(each.is_witness or reviews_draft for each in same) and is_short:
        return "supported"
    dissent = [
        each
        for each in others
        if not any(each is twin for twin in same)
        and not each.objectors
        and (each.is_witness or not approved)
        and final_answer(each.answer, question) is not None
    ]
    if dissent and not is_refusal(chosen.answer):
        return "disputed"
    reworded = any(each.is_witness for each in same)
    return "supported" if approved or reworded else "unchecked"


def _is_approved(attempt: Attempt, is_short: bool) -> bool:
    """Being printed is no support for a draft, nor is one printed word for a description."""
    agreeing = [
        each for each in attempt.findings if each.verdict == "yes" and each.checker != "schema"
    ]
    printed = [each.quote or "" for each in agreeing if each.checker == "text"]
    if len(agreeing) > len(printed):
        return True
    if is_short:
        is_enough = len(printed) == sum(each.checker == "text" for each in attempt.findings)
    else:
        is_enough = len(printed) > 1 or any(map(str.isdigit, "".join(printed)))
    return bool(printed) and is_enough and attempt.kind != "draft"
