"""Takes from a corrected JSON answer only what the objections called for."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from sherlock_infer.core.trace import Attempt
from sherlock_infer.method.plan import Plan
from sherlock_infer.schemas.pointers import (
    ABSENT,
    children,
    is_within,
    pointer_to,
    value_at,
    with_value,
)
from sherlock_infer.schemas.reading import parsed, written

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


async def smallest_repair(
    draft: Attempt,
    revision: Attempt,
    doubted: Sequence[str],
    passes: Callable[[str], Awaitable[bool]],
) -> tuple[str, list[str]]:
    """The answer, and the parts of it that come from the revision.

    A rule about several fields, such as a sum, does not say which is wrong. So the rules are asked
    which of the revision's changes they need.
    """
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
    needed = [at for at in changes if any(is_within(at, s) or is_within(s, at) for s in single)]
    others = [at for at in changes if at not in needed]
    taken = needed
    if draft.is_rejected and others and not await passes(taking(needed)):
        taken = await _with_others(needed, others, lambda parts: passes(taking(parts)))
    repeated = [at for at in single if value_at(old, at) == value_at(new, at) is not ABSENT]
    return taking(taken), [*taken, *repeated]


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
