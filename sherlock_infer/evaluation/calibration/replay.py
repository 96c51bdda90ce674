"""What a policy would have done with an unsure answer, by the serving code's own rules."""

from dataclasses import dataclass

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt
from sherlock_infer.evaluation import Outcome
from sherlock_infer.method.auto import escalated, is_settled
from sherlock_infer.method.selection import choose
from sherlock_infer.method.stopping import stop_reason
from sherlock_infer.profiles import Policy


@dataclass(frozen=True)
class Step:
    """A stored attempt with its score."""

    attempt: Attempt
    score: float


@dataclass(frozen=True)
class Replay:
    attempts: list[Attempt]
    chosen: Attempt
    question: str
    score: float
    seconds: float


def steps(outcome: Outcome) -> list[Step]:
    assert outcome.trace is not None
    pairs = zip(outcome.trace.attempts, outcome.attempt_scores, strict=True)
    return [Step(attempt, score or 0.0) for attempt, score in pairs]


def replay(policy: Policy, first: Step, later: list[Step], question: str) -> Replay:
    strategy = escalated(Strategy(), policy)
    taken = [first]
    if policy.then == "vote":
        taken += later[: policy.samples - 1]
    elif policy.then == "look":
        by_view = {step.attempt.view: step for step in later}
        for view in filter(by_view.__contains__, policy.views):
            taken.append(by_view[view])
            if is_settled([step.attempt for step in taken], policy, question):
                break
    else:
        for step in later:
            if stop_reason([step.attempt for step in taken], strategy):
                break
            taken.append(step)
    attempts = [step.attempt for step in taken]
    chosen = choose(attempts, strategy, question)
    score = next(step.score for step in taken if step.attempt is chosen)
    return Replay(attempts, chosen, question, score, _seconds(attempts, policy))


def _seconds(attempts: list[Attempt], policy: Policy) -> float:
    reviewed = policy.then == "verify"
    first, *later = [
        each.seconds + (each.review.seconds if reviewed and each.review else 0) for each in attempts
    ]
    return first + (max(later, default=0) if policy.then == "vote" else sum(later))
