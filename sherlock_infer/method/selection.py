"""Which attempt to return. An incomplete attempt never replaces a complete one."""

from collections.abc import Sequence

from sherlock_infer.answers import final_answer, is_refusal, same_answer
from sherlock_infer.core.trace import Attempt, Finding
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.vote import tally

_SHORT_REPLY_TOKENS = 16
_PROSE_CHARACTERS = 80
_LEAST_ODDS = 0.25
"""A printed answer that is less likely than this share of the first is an operand, or a guess."""


def choose(
    attempts: Sequence[Attempt], plan: Plan, question: str, opinion: Attempt | None = None
) -> Attempt:
    """`opinion` is the second opinion. It is returned only in place of a draft."""
    complete = [attempt for attempt in attempts if attempt.complete]
    if not complete:
        return next(filter(is_returnable, attempts), attempts[-1])
    if plan.samples:
        return tally(complete, plan, question)[0][0]
    if passed := _passed(complete):
        return max(reversed(passed), key=lambda each: not each.objectors)
    if plan.select == "last":
        return complete[-1]
    first, *revisions = complete
    opinion = opinion if opinion and opinion.complete else None
    if repair := _repair(first, revisions, question):
        return repair
    if first.kind == "draft":
        return _against_draft(first, revisions, opinion, question)
    if opinion and opinion.probability >= first.probability:
        for revision in reversed(_challengers(first, revisions, question)):
            if same_answer(opinion.answer, revision.answer, question):
                return revision
    return first


def is_returnable(attempt: Attempt) -> bool:
    return attempt.finish_reason != "cancelled" and attempt.verdict("schema") != "no"


def needs_second_opinion(attempts: Sequence[Attempt], plan: Plan, question: str) -> bool:
    """Whether a fresh answer to the question could change what `guarded` returns."""
    complete = [attempt for attempt in attempts if attempt.complete]
    if plan.select != "guarded" or plan.samples or not complete:
        return False
    first, *revisions = complete
    if _passed(complete) or _repair(first, revisions, question):
        return False
    if any(revision.fresh for revision in revisions):
        return False
    if first.kind == "draft":
        return bool(plan.rounds and (plan.rereads or plan.checkers))
    if is_greedy(first, plan) and not _could_be_outdone(first):
        return False
    return bool(_challengers(first, revisions, question))


def is_greedy(first: Attempt, plan: Plan) -> bool:
    return first.kind == "answer" and plan.temperature == 0


def _passed(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [each for each in attempts if each.passed and not each.is_rejected]


def _repair(first: Attempt, revisions: Sequence[Attempt], question: str) -> Attempt | None:
    """The first revision that the findings prefer to the first answer."""
    for revision in sorted(revisions, key=lambda each: bool(each.objectors)):
        if revision.is_rejected or is_refusal(revision.answer):
            continue
        if first.is_rejected:
            rules = [
                each for each in first.findings if each.verdict == "no" and each.checker != "text"
            ]
            if all(_has_withdrawn(objection, revision) for objection in rules):
                return revision
        elif revision.verdict("text") == "yes" and _is_as_full(revision, first, question):
            if first.objectors:
                has_near_miss = any(each.regions for each in first.findings if each.verdict == "no")
                if has_near_miss or revision.probability >= _LEAST_ODDS * first.probability:
                    return revision
            elif (  # Both answers are printed.
                revision.fresh
                and revision.probability > first.probability
                and not same_answer(first.answer, revision.answer, question)
            ):
                return revision
    return None


def _is_as_full(revision: Attempt, first: Attempt, question: str) -> bool:
    """A printed word or two is no repair of a description, a list or a number."""
    old, new = ([f for f in each.findings if f.quote] for each in (first, revision))
    is_prose = len(first.answer) > _PROSE_CHARACTERS and not final_answer(first.answer, question)
    quoted = "".join(each.quote or "" for each in old)
    is_figure = 2 * sum(map(str.isdigit, quoted)) >= len(quoted)
    return (
        not (is_prose and 2 * len(revision.answer) < len(first.answer))
        and (not is_figure or any(map(str.isdigit, revision.answer)))
        and (1 if len(old) < 3 else min(len(old), 4)) <= len(new) <= 2 * len(old) + 2
        and {each.field for each in old} <= {each.field for each in new}
    )


def _has_withdrawn(objection: Finding, revision: Attempt) -> bool:
    """A user's rule need only stop objecting. The verifier must approve."""
    checker, is_of_field = objection.checker, objection.field is not None
    findings = [each for each in revision.findings if each.checker == checker]
    if checker == "verifier":
        return revision.verdict(checker) == "yes"
    return not any(each.failed for each in findings) and (bool(findings) or is_of_field)


def _against_draft(
    draft: Attempt, revisions: Sequence[Attempt], opinion: Attempt | None, question: str
) -> Attempt:
    """A draft is kept only when something agrees with it, and being printed is not agreement."""

    def agrees(attempt: Attempt, other: Attempt) -> bool:
        return same_answer(attempt.answer, other.answer, question)

    fresh = opinion or next((each for each in revisions if each.fresh), None)
    rereadings = [each for each in revisions if not each.fresh]
    rivals = [
        each
        for each in [*reversed(rereadings), *filter(None, [fresh])]
        if not agrees(each, draft) and not is_refusal(each.answer)
        if draft.is_rejected or not each.is_rejected
    ]
    if not rivals or (fresh and agrees(fresh, draft)):
        return draft
    if any(agrees(each, draft) for each in rereadings):
        # A correction may merely copy, so a fresh short answer that is sure of itself outweighs it.
        is_short = fresh and final_answer(fresh.answer, question) is not None
        if not (fresh and is_short and (fresh.logprob is None or fresh.probability >= 0.5)):
            return draft
    return max(rivals, key=lambda each: (not each.objectors, bool(fresh and agrees(each, fresh))))


def _could_be_outdone(greedy: Attempt) -> bool:
    """No answer is likelier than one at a half, and a long sample next to never beats greedy."""
    is_short = greedy.usage.completion_tokens <= _SHORT_REPLY_TOKENS
    return is_short and greedy.logprob is not None and greedy.probability < 0.5


def _challengers(first: Attempt, revisions: Sequence[Attempt], question: str) -> list[Attempt]:
    """Revisions with another answer, which no checker failed and a fresh one could repeat."""
    return [
        revision
        for revision in revisions
        if not revision.objectors
        and final_answer(revision.answer, question) is not None
        and not same_answer(revision.answer, first.answer, question)
    ]
