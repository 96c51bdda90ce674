"""From a run to its trace, keeping the best finished work if a step fails."""

import asyncio
import time

from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import ImageSizes, StopReason, Trace, Usage, Votes
from sherlock_infer.errors import ContextOverflow, DeadlineExceeded, EngineError, InputError
from sherlock_infer.method.confidence import confidence, signals
from sherlock_infer.method.loop import refine
from sherlock_infer.method.outcome import outcome
from sherlock_infer.method.run import Run
from sherlock_infer.method.selection import choose, is_returnable
from sherlock_infer.method.vote import tally


async def solve(run: Run, mode: Mode, deadline: float | None) -> Trace:
    started, plan, question = time.perf_counter(), run.plan, run.question.text
    reason = await _work(run, deadline)
    everything = [*run.attempts, *filter(None, [run.second_opinion])]
    chosen = choose(run.attempts, plan, question, run.second_opinion)
    if run.index(chosen) is None:
        run.add(chosen)
    policy = run.generator.profile.auto
    weights = policy.confidence if policy else None
    seen = signals(chosen, everything, question) if weights else None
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
        outcome=outcome(chosen, everything, plan, question),
        stop_reason=reason,
        verified=chosen.passed,
        confidence=confidence(weights, seen) if weights and seen else None,
        tally=votes if has_voted else None,
        images=[ImageSizes(size=each.size, seen=each.seen) for each in run.question.all_images],
        attempts=run.attempts,
        second_opinion=run.second_opinion,
        usage=sum(usages, Usage()),
        seconds=time.perf_counter() - started,
    )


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
