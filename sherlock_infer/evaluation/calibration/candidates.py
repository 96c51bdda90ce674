"""Every policy that an evaluation's traces can speak for, with its result on each question."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.evaluation import BASELINE, Outcome
from sherlock_infer.evaluation.calibration.replay import Replay, replay
from sherlock_infer.method.plan import resolve
from sherlock_infer.profiles import Policy, Profile

# The grids are coarse on purpose: a few hundred questions cannot tell finer ones apart.
_LEVELS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)


@dataclass(frozen=True)
class Candidate:
    policy: Policy
    replays: list[Replay]

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        return np.array([each.score for each in self.replays])

    @cached_property
    def seconds(self) -> NDArray[np.float64]:
        return np.array([each.seconds for each in self.replays])


async def candidates(
    arms: dict[str, list[Outcome]], settings: dict[str, dict[str, Any]], profile: Profile
) -> list[Candidate]:
    """Greedy `direct` comes first. A checker that was never evaluated is never skipped."""
    used = {arm: _checkers_in(outcomes) for arm, outcomes in arms.items()}
    evaluated = sorted(set().union(*used.values()))
    found = []
    for arm in arms:
        policies = (
            [Policy(temperature=0)] if arm == BASELINE else _policies(settings[arm], used[arm])
        )
        for policy in policies:
            policy = policy.model_copy(
                update={"skip": tuple(name for name in evaluated if name not in used[arm])}
            )
            plan = resolve(Strategy(), profile.model_copy(update={"auto": policy}), evaluated)
            pairs = zip(arms[arm], arms[BASELINE], strict=True)
            found.append(Candidate(policy, [await replay(plan, *pair) for pair in pairs]))
    return found


def _checkers_in(outcomes: list[Outcome]) -> set[str]:
    attempts = [each for outcome in outcomes if outcome.trace for each in outcome.trace.attempts]
    return {finding.checker for attempt in attempts for finding in attempt.findings} - {"schema"}


def _policies(arm: dict[str, Any], checkers: set[str]) -> Iterator[Policy]:
    """The ways to treat an answer that need no more than this arm recorded."""
    ran = Strategy(**{name: arm[name] for name in Strategy.model_fields if name in arm})
    followed = Policy(**arm.get("policy", {}))
    if ran.mode == "vote" and not checkers and ran.temperature is None:
        for sure_at in _LEVELS[1:]:
            yield Policy(then="vote", temperature=0, samples=ran.samples, sure_at=sure_at)
    then = {"auto": followed.then, "verify": "verify" if "verifier" in checkers else "direct"}.get(
        ran.mode, ran.mode
    )
    if ran.mode == "direct" or then not in ("direct", "correct", "verify"):
        return
    if ran.correction_temperature or (then == "direct" and not checkers):
        return
    is_gated = then != "direct" or "verifier" in checkers
    choices: dict[str, Any] = {
        "rounds": range(1, min(ran.rounds, arm.get("policy", {}).get("rounds", ran.rounds)) + 1),
        "early_stop": ["answer"] if ran.early_stop == "answer" else ["exact", "answer"],
        # With no checker, the guard keeps nearly every first answer: that is `direct`.
        "select": ["guarded", "last"] if checkers else ["last"],
        "sure_at": [at for at in _LEVELS[1:] if at <= followed.sure_at] if is_gated else [1.0],
        "recheck_below": [level for level in _LEVELS if level <= followed.recheck_below],
    }
    temperature = followed.temperature if ran.temperature is None else ran.temperature
    for values in product(*choices.values()):
        fields = dict(zip(choices, values, strict=True))
        yield Policy.model_validate({"then": then, "temperature": temperature} | fields)
