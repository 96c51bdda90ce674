"""Takes from a corrected JSON answer only what the objections called for."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from sherlock_infer.core.trace import Attempt
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.writing import set_answer
from sherlock_infer.schemas.pointers import (
    ABSENT,
    children,
    overlap,
    pointer_to,
    value_at,
    with_value,
)
from sherlock_infer.schemas.reading import fields_in, parsed, written

_MOST_TRIED = 24
"""Changes that are put to the user's rules one at a time."""


def doubted_fields(attempt: Attempt, plan: Plan) -> list[str]:
    """Those that a checker objects to, and printed ones of which the model was unsure."""
    doubted = [
        each.field
        for each in attempt.findings
        if each.field
        and (
            each.verdict == "no"
            or (
                each.checker == "text"
                and _is_unsure(attempt, each.field, plan)
                and each.verdict == "yes"
            )
        )
    ]
    return list(dict.fromkeys(doubted))


def _is_unsure(attempt: Attempt, pointer: str, plan: Plan) -> bool:
    is_scored = attempt.kind == "answer" and pointer in attempt.field_logprobs
    return is_scored and attempt.field_probability(pointer) < plan.recheck_fields_below


def parts_to_repair(draft: Attempt, plan: Plan) -> list[str]:
    """Empty if the answer is to be written anew: it is no JSON, or it has a critique."""
    if (
        plan.json_schema is None
        or not fields_in(draft.answer)
        or (draft.review and draft.review.critique)
    ):
        return []
    is_whole = any(each.verdict == "no" and not each.field for each in draft.findings)
    return [""] if is_whole else doubted_fields(draft, plan)


async def keep_smallest_repair(
    draft: Attempt, revision: Attempt, plan: Plan, passes: Callable[[str], Awaitable[bool]]
) -> None:
    """Puts the draft's values back in the revision, wherever no change was called for.

    A rule about several fields, such as a sum, does not say which is wrong. So the rules are asked
    which of the revision's changes they need.
    """
    if revision.finish_reason != "stop" or not fields_in(revision.answer):
        return
    doubted = doubted_fields(draft, plan)
    old, new = parsed(draft.answer), parsed(revision.answer)
    changes = list(_changes(old, new, ""))

    def taking(parts: Iterable[str]) -> str:
        return written(
            reduce(lambda at, part: with_value(at, part, value_at(new, part)), parts, old)
        )

    is_rule = {
        each.field or ""
        for each in draft.findings
        if each.verdict == "no" and each.checker != "text"
    }
    single = [at for at in doubted if not (at in is_rule and children(value_at(old, at)))]
    needed = [at for at in changes if any(overlap(at, each) for each in single)]
    others = [at for at in changes if at not in needed]
    taken, revision.finish_reason = needed, "cancelled"  # Until the rules have been asked.
    if draft.is_rejected and others and not await passes(taking(needed)):
        taken = await _with_others(needed, others, lambda parts: passes(taking(parts)))
    repeated = [at for at in single if value_at(old, at) == value_at(new, at) is not ABSENT]
    set_answer(revision, taking(taken))
    revision.rewrote, revision.finish_reason = [*taken, *repeated], "stop"


async def _with_others(
    needed: list[str], others: list[str], passes: Callable[[list[str]], Awaitable[bool]]
) -> list[str]:
    for other in others[:_MOST_TRIED]:
        if await passes([*needed, other]):
            return [*needed, other]
    taken = [*needed, *others]
    for other in others[:_MOST_TRIED] if await passes(taken) else ():
        if await passes(fewer := [at for at in taken if at != other]):
            taken = fewer
    return taken


def _changes(old: Any, new: Any, pointer: str) -> Iterator[str]:
    """The smallest parts that differ. A list whose length changed is one part."""
    both_lists = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    if both_lists or (isinstance(old, dict) and isinstance(new, dict)):
        before, after = children(old), children(new)
        for step in before | after:
            inner = pointer + pointer_to([step])
            yield from _changes(before.get(step, ABSENT), after.get(step, ABSENT), inner)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield pointer
