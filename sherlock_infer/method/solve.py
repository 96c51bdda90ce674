"""From a run to its trace, keeping the best finished work if a step fails."""

import asyncio
import time

from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Attempt, ImageSizes, StopReason, Trace, Usage, Votes
from sherlock_infer.errors import (
    ContextOverflow,
    DeadlineExceeded,
    EngineError,
    InputError,
    SchemaMismatch,
)
from sherlock_infer.method.confidence import confidence, signals
from sherlock_infer.method.fields.results import (
    choose_whole,
    field_results,
    overall_confidence,
    overall_outcome,
)
from sherlock_infer.method.loop import refine
from sherlock_infer.method.outcome import outcome
from sherlock_infer.method.run import Run
from sherlock_infer.method.selection import is_returnable
from sherlock_infer.method.vote import tally
from sherlock_infer.schemas.reading import fields_in


async def solve(run: Run, mode: Mode, deadline: float | None) -> Trace:
    started, plan, question = time.perf_counter(), run.plan, run.question.text
    reason = await _work(run, deadline)
    everything = [*run.attempts, *filter(None, [run.second_opinion])]
    chosen = choose_whole(run.attempts, plan, question, run.second_opinion)
    if plan.json_schema is not None and not chosen.complete:
        raise mismatch(run.attempts)
    if run.index(chosen) is None:
        run.add(chosen)
    policy = run.generator.profile.auto
    weights = policy.confidence if policy else None
    fields = None
    if chosen.complete and fields_in(chosen.answer):
        of_fields = (policy and policy.field_confidence) or weights
        fields = await asyncio.to_thread(field_results, chosen, everything, plan, of_fields)
    if fields and plan.json_schema is not None:
        happened, chance = (
            overall_outcome(fields, chosen, everything[0]),
            overall_confidence(fields),
        )
    else:
        seen = signals(chosen, everything, question) if weights else None
        happened = outcome(chosen, everything, plan, question)
        chance = confidence(weights, seen) if weights and seen else None
    has_voted = any(each.kind == "sample" for each in run.attempts)
    usages = [step.usage for each in everything for step in (each, each.review) if step]
    votes = [
        Votes(answer=group[0].answer, votes=len(group), attempts=list(map(run.index, group)))
        for group in (tally(run.attempts, plan, question) if has_voted else [])
    ]
    return Trace(
        id=f"sherlock-{run.session.id}",
        model=run.generator.engine.info.model,
        mode=mode,
        question=question,
        answer=chosen.answer,
        text=chosen.text,
        chosen=run.index(chosen),
        outcome=happened,
        stop_reason=reason,
        verified=chosen.passed,
        confidence=chance,
        needs_review=run.generator.profile.needs_review(chance, happened),
        fields=fields,
        tally=votes if has_voted else None,
        images=[ImageSizes(size=each.size, seen=each.seen) for each in run.question.all_images],
        attempts=run.attempts,
        second_opinion=run.second_opinion,
        usage=sum(usages, Usage()),
        seconds=time.perf_counter() - started,
    )


def mismatch(attempts: list[Attempt]) -> SchemaMismatch:
    last = next(
        (each for each in reversed(attempts) if each.verdict("schema") == "no"), attempts[-1]
    )
    causes = [each.note for each in last.findings if each.checker == "schema"][:3]
    count = f"{len(attempts)} attempt{'s' * (len(attempts) > 1)}"
    error = SchemaMismatch(
        f"The model gave no answer that fits the schema in {count}. {' '.join(causes)}"
    )
    error.text = last.text
    return error


async def _work(run: Run, deadline: float | None) -> StopReason:
    try:
        async with asyncio.timeout(deadline):
            return await refine(run, run.plan, run.question.text)
    except (TimeoutError, EngineError, InputError) as error:
        timed_out = isinstance(error, TimeoutError)
        if not any(map(is_returnable, run.attempts)):
            if timed_out:
                raise DeadlineExceeded(f"No attempt finished within {deadline:g} s.") from None
            raise
        last = run.attempts[-1]
        if last.kind == "correction" and last.finish_reason == "cancelled" and not last.text:
            run.attempts.pop()
        if isinstance(error, ContextOverflow):
            return "context_limit"
        return "deadline" if timed_out else "engine_error"
