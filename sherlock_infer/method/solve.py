"""From a question and a strategy to a trace, keeping the best finished work if a step fails."""

import asyncio
import time
from collections.abc import Callable

from sherlock_infer.core.events import Event
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt, StopReason, Trace
from sherlock_infer.engines import Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import ContextOverflow, DeadlineExceeded, EngineError, InputError
from sherlock_infer.method import evidence
from sherlock_infer.method.auto import auto, escalated, policy_for
from sherlock_infer.method.loop import refine
from sherlock_infer.method.run import Run
from sherlock_infer.method.selection import choose, needs_second_opinion
from sherlock_infer.method.vote import vote
from sherlock_infer.profiles import Policy, Profile


async def solve(
    generator: Model,
    verifier: Model | None,
    question: Question,
    strategy: Strategy,
    session: Session,
    emit: Callable[[Event], None],
    deadline: float | None,
) -> Trace:
    started = time.perf_counter()
    policy = None
    if strategy.mode == "auto":
        policy = policy_for(generator.profile, verifier is not None)
        if question.draft is not None and policy.then not in ("correct", "verify"):
            policy = Policy(then="correct")  # A draft is sent to be checked.
    run = Run(
        generator, verifier, question, resolve(strategy, generator.profile, policy), session, emit
    )
    reason = await _work(run, policy, deadline)
    chosen = choose(run.attempts, run.strategy, question.text, run.second_opinion)
    if strategy.json_schema is not None and (generator.profile.sections or chosen.kind == "draft"):
        await run.conform(chosen)
    return Trace(
        id=f"sherlock-{session.id}",
        model=generator.engine.info.model,
        mode=strategy.mode,
        question=question.text,
        answer=chosen.answer,
        text=chosen.text,
        chosen=run.index(chosen),
        stop_reason=reason,
        verified=chosen.passed,
        confidence=_confidence(run, chosen),
        attempts=run.attempts,
        second_opinion=run.second_opinion,
        usage=run.usage,
        seconds=time.perf_counter() - started,
    )


def resolve(strategy: Strategy, profile: Profile, policy: Policy | None = None) -> Strategy:
    """Fill in what the request left to the profile, and for `auto` to its policy."""
    select = "last" if profile.trained_to_correct else "guarded"
    resolved = strategy.with_defaults(temperature=profile.temperature, select=select)
    return escalated(resolved, policy) if policy else resolved


async def _work(run: Run, policy: Policy | None, deadline: float | None) -> StopReason:
    try:
        async with asyncio.timeout(deadline):
            if policy:
                reason = await auto(run, policy)
            else:
                reason = await (vote(run) if run.strategy.mode == "vote" else refine(run))
            corrected = run.attempts[-1].kind == "correction"
            if corrected and needs_second_opinion(run.attempts, run.strategy, run.question.text):
                await run.ask_second_opinion()
            return reason
    except (TimeoutError, EngineError, InputError) as error:
        timed_out = isinstance(error, TimeoutError)
        if all(attempt.finish_reason == "cancelled" for attempt in run.attempts):
            if timed_out:
                raise DeadlineExceeded(f"No attempt finished within {deadline:g} s.") from None
            raise
        if run.attempts[-1].finish_reason == "cancelled" and not run.attempts[-1].text:
            run.attempts.pop()
        if isinstance(error, ContextOverflow):
            return "context_limit"
        return "deadline" if timed_out else "engine_error"


def _confidence(run: Run, chosen: Attempt) -> float | None:
    policy = run.generator.profile.auto
    if policy is None or policy.confidence is None or evidence.is_prose(chosen, run.question.text):
        return None
    witnesses = [*run.attempts, *filter(None, [run.second_opinion])]
    signals = evidence.signals(chosen, witnesses, run.question.text)
    return evidence.confidence(policy.confidence, signals) if signals else None
