"""`auto`: answer at once when sure, and otherwise spend effort as the profile's policy says."""

from collections.abc import Sequence

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt, StopReason
from sherlock_infer.media.views import VIEWS
from sherlock_infer.method.evidence import answer_groups, is_prose, lead, probability, weight
from sherlock_infer.method.loop import refine
from sherlock_infer.method.run import Run
from sherlock_infer.method.vote import vote
from sherlock_infer.profiles import Policy, Profile


def policy_for(profile: Profile, has_verifier: bool) -> Policy:
    """The calibrated policy if it can run here, else the safest mode for the profile."""
    if profile.auto and (has_verifier or profile.auto.then != "verify"):
        return profile.auto
    if profile.trained_to_correct:
        return Policy(then="verify" if has_verifier else "correct")
    return Policy(then="direct")


def exploring(profile: Profile) -> Profile:
    """Makes `auto` try every view on an unsure answer, so that calibration can compare them."""
    policy = Policy(
        sure_at=0.75, then="look", temperature=0, views=VIEWS, rounds=len(VIEWS), lead=99
    )
    return profile.model_copy(update={"auto": policy})


def escalated(strategy: Strategy, policy: Policy) -> Strategy:
    """The strategy for an unsure answer. What the request set explicitly still holds."""
    settings = {"temperature", "rounds", "early_stop", "select", "samples"}
    strategy = strategy.with_defaults(**policy.model_dump(include=settings, exclude_none=True))
    return strategy.model_copy(update={"mode": "auto" if policy.then == "look" else policy.then})


def reason_to_answer_at_once(first: Attempt, policy: Policy, question: str) -> StopReason | None:
    if first.complete and policy.sure_at < 1 and probability(first) >= policy.sure_at:
        return "confident"
    compares_answers = policy.then in ("look", "vote")
    if compares_answers and (not first.complete or is_prose(first, question)):
        return "nothing_to_compare"
    if policy.then == "look" and first.logprob is None:  # Views are weighed by probability.
        return "nothing_to_compare"
    return None


def is_settled(attempts: Sequence[Attempt], policy: Policy, question: str) -> bool:
    return lead([weight(group) for group in answer_groups(attempts, question)]) >= policy.lead


async def auto(run: Run, policy: Policy) -> StopReason:
    first = await run.first_attempt()
    if reason := reason_to_answer_at_once(first, policy, run.question.text):
        return reason
    if policy.then == "look":
        return await _look_again(run, policy)
    return await (vote(run) if policy.then == "vote" else refine(run))


async def _look_again(run: Run, policy: Policy) -> StopReason:
    for view in policy.views[: run.strategy.rounds]:
        if view == "magnified" and not run.question.images:
            continue
        await run.look(view)
        if is_settled(run.attempts, policy, run.question.text):
            return "confident"
    return "max_rounds"
