"""A JSON answer, value by value.

Each field has its own history: the attempts as they look from that field. The rules that choose
among plain answers, and say what happened to them, are applied to those histories unchanged.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sherlock_infer.core.trace import Attempt, FieldResult, Finding, Outcome
from sherlock_infer.method.confidence import Signals, confidence, signals
from sherlock_infer.method.outcome import outcome
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.selection import choose
from sherlock_infer.profiles.schema import ConfidenceModel
from sherlock_infer.schemas.pointers import (
    ABSENT,
    children,
    is_within,
    overlap,
    pointer_to,
    value_at,
)
from sherlock_infer.schemas.reading import fields_in, parsed, written

History = list[tuple[Attempt, Any]]
"""An attempt as one field sees it, and its value there."""


def merged_answer(attempts: Sequence[Attempt], plan: Plan, opinion: Attempt | None) -> str | None:
    """The best value of each field, if attempts are to be mixed at all."""
    readable = [each for each in [*attempts, opinion] if each and _is_readable(each)]
    if plan.samples:
        needs_pass = "verifier" in plan.checkers
        readable = [a for a in readable if not a.is_rejected and (a.passed or not needs_pass)]
    elif plan.select == "last" or any(each.passed for each in readable):
        return None
    if plan.json_schema is None or len(readable) < 2:
        return None
    return written(_best(readable, "", plan))


def choose_whole(
    attempts: Sequence[Attempt], plan: Plan, question: str, opinion: Attempt | None
) -> Attempt:
    """The merged answer if it was checked and nothing rejected it, and else the best attempt."""
    merged = merged_answer(attempts, plan, opinion)
    found = attempt_with(merged, [*attempts, *filter(None, [opinion])]) if merged else None
    if found and found.complete and not found.is_rejected:
        return found
    return choose([each for each in attempts if each.kind != "merged"], plan, question, opinion)


def attempt_with(answer: str, attempts: Sequence[Attempt]) -> Attempt | None:
    return next((each for each in attempts if fields_in(each.answer) == fields_in(answer)), None)


def field_results(
    chosen: Attempt, attempts: Sequence[Attempt], plan: Plan, weights: ConfidenceModel | None
) -> dict[str, FieldResult]:
    """`attempts` include the second opinion."""
    results, first = {}, attempts[0]
    for pointer, value in fields_in(chosen.answer).items():
        own, history = _as_returned(chosen, attempts, pointer)
        first_value = value_at(parsed(first.answer), pointer)
        happened = outcome(own, history, plan, "")
        was_repaired = first.is_rejected and plan.answers_first and first_value != value
        if was_repaired and not own.objectors:
            happened = "corrected"
        seen = signals(own, history, "") if weights else None
        printed = [each for each in own.findings if each.verdict == "yes"]
        results[pointer] = FieldResult(
            value=value,
            first_value=None if first_value is ABSENT else first_value,
            outcome=happened,
            confidence=confidence(weights, seen) if weights and seen else None,
            regions=list(dict.fromkeys(region for each in printed for region in each.regions)),
        )
    return results


def field_signals(chosen: Attempt, attempts: Sequence[Attempt]) -> dict[str, Signals | None]:
    return {at: signals(*_as_returned(chosen, attempts, at), "") for at in fields_in(chosen.answer)}


def overall_outcome(fields: dict[str, FieldResult], chosen: Attempt, first: Attempt) -> Outcome:
    outcomes = [each.outcome for each in fields.values()]
    if chosen.objectors or "disputed" in outcomes:
        return "disputed"
    if "corrected" in outcomes or (first.is_rejected and first.kind != "sample"):
        return "corrected"
    is_approved = any(
        each.verdict == "yes" and each.field is None and each.checker != "schema"
        for each in chosen.findings
    )
    return (
        "supported"
        if is_approved or 2 * outcomes.count("supported") >= len(fields)
        else "unchecked"
    )


def overall_confidence(fields: dict[str, FieldResult]) -> float | None:
    """The chance that every field is right, if their errors are independent."""
    chances = [each.confidence for each in fields.values() if each.confidence is not None]
    return math.prod(chances) if len(chances) == len(fields) else None


def _is_readable(attempt: Attempt) -> bool:
    return attempt.finish_reason == "stop" and bool(fields_in(attempt.answer))


def _best(attempts: list[Attempt], pointer: str, plan: Plan) -> Any:
    """The shape of an object or a list is chosen first, and then each of its parts."""
    history = _history(attempts, pointer)
    views = [view for view, _ in history if view.kind != "second_opinion"]
    opinion = next((view for view, _ in history if view.kind == "second_opinion"), None)
    best = choose(views, replace(plan, json_schema=None), "", opinion) if views else history[0][0]
    value = next(value for view, value in history if view is best)
    if "text" in best.objectors and not plan.samples:
        # Shown that its value is not printed, the model may say that there is none.
        withdrawn = (new for view, new in history if view.round and not view.objectors)
        value = next((new for new in withdrawn if new is None or new is ABSENT), value)
    if not isinstance(value, dict | list):
        return value
    alike = [a for a in attempts if _lines_up(value_at(parsed(a.answer), pointer), value)]
    steps = {step: None for a in alike for step in children(value_at(parsed(a.answer), pointer))}
    parts = {step: _best(alike, pointer + pointer_to([step]), plan) for step in steps}
    kept = {step: part for step, part in parts.items() if part is not ABSENT}
    return kept if isinstance(value, dict) else list(kept.values())


def _lines_up(other: Any, value: Any) -> bool:
    """Lists with their items in another order must not be mixed place by place."""
    if _shape(other) != _shape(value):
        return False
    pairs = zip(other, value, strict=True) if isinstance(value, list) else ()
    return not any(theirs != ours and _is_elsewhere(theirs, ours, value) for theirs, ours in pairs)


def _is_elsewhere(item: Any, here: Any, items: list[Any]) -> bool:
    def shared(other: Any) -> int:
        return sum(children(other).get(at, ABSENT) == each for at, each in children(item).items())

    return any(other == item or shared(other) > shared(here) for other in items)


def _shape(value: Any) -> Any:
    """What must be equal for two values to be one answer. Letter case and spacing need not."""
    if isinstance(value, str):
        return ["".join(value.casefold().split()).rstrip(".")]
    if isinstance(value, dict | list):
        return {"items": len(value) if isinstance(value, list) else None}
    return [] if value is ABSENT else [value]


def _history(attempts: Sequence[Attempt], pointer: str) -> History:
    """An attempt that only carried the value over adds its findings, and is no witness."""
    history: History = []
    for attempt in filter(_is_readable, attempts):
        value = value_at(parsed(attempt.answer), pointer)
        findings = [each for each in attempt.findings if _is_about(each, pointer, value)]
        is_new = attempt.rewrote is None or any(overlap(pointer, at) for at in attempt.rewrote)
        if is_new or not history:
            history.append((_view(attempt, pointer, value, findings), value))
        elif findings and history[-1][1] == value and not history[-1][0].is_rejected:
            history[-1][0].findings = findings
    return history


def _is_about(finding: Finding, pointer: str, value: Any) -> bool:
    if finding.field is None or (finding.checker == "schema" and finding.verdict == "yes"):
        return False
    return is_within(finding.field, pointer) if children(value) else finding.field == pointer


def _view(attempt: Attempt, pointer: str, value: Any, findings: list[Finding]) -> Attempt:
    is_rejected = any(each.verdict == "no" and each.checker != "text" for each in findings)
    # What a rule rejects differs from every other value, even in its case alone.
    exactly = repr(value) if is_rejected and not children(value) else ""
    logprob = attempt.field_logprobs.get(pointer)
    return attempt.model_copy(
        update={
            "answer": written([_shape(value), exactly]),
            "findings": findings,
            "logprob": logprob,
            "value_logprob": logprob,
        }
    )


def _as_returned(
    chosen: Attempt, attempts: Sequence[Attempt], pointer: str
) -> tuple[Attempt, list[Attempt]]:
    """The view of the returned value, with what was said of the whole answer, and its history."""
    value, history = fields_in(chosen.answer)[pointer], _history(attempts, pointer)
    writers = [view for view, other in history if other == value]
    own = next((each for each in writers if not each.is_rejected), None)
    if own is None:
        own = _view(chosen, pointer, value, [])
        history.append((own, value))
    own.findings = [
        each
        for each in chosen.findings
        if _is_about(each, pointer, value)
        or (each.verdict == "no" and is_within(pointer, each.field or ""))
        or each.checker == "verifier"
    ]
    return own, [view for view, _ in history]
