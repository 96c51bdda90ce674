"""Every policy that an evaluation's traces can speak for, with its result on each question."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.evaluation import BASELINE, Outcome
from sherlock_infer.evaluation.calibration.replay import Replay, Step, replay, steps
from sherlock_infer.method.auto import reason_to_answer_at_once
from sherlock_infer.profiles import Policy

# The grids are coarse on purpose: a few hundred questions cannot tell finer ones apart.
_SURE_AT = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
_LEADS = (0.3, 0.6)
_MOST_VIEWS = 3
_AT_ONCE = Policy(then="direct", temperature=0)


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


def candidates(
    arms: dict[str, list[Outcome]], settings: dict[str, dict[str, Any]]
) -> Iterator[Candidate]:
    """Greedy `direct` comes first."""
    greedy = [steps(outcome)[0] for outcome in arms[BASELINE]]
    questions = [outcome.trace.question for outcome in arms[BASELINE] if outcome.trace]

    def replayed(policy: Policy, histories: list[list[Step]]) -> list[Replay]:
        pairs = zip(histories, questions, strict=True)
        return [replay(policy, first, later, question) for (first, *later), question in pairs]

    yield Candidate(_AT_ONCE, replayed(_AT_ONCE, [[first] for first in greedy]))
    for arm, outcomes in arms.items():
        histories = [steps(outcome) for outcome in outcomes]
        if settings[arm]["mode"] == "vote":  # `auto` votes only after a greedy first answer.
            histories = [[first, *rest] for first, rest in zip(greedy, histories, strict=True)]
        at_once = replayed(_AT_ONCE, [history[:1] for history in histories])
        for policy in _escalations(settings[arm]):
            unsure = replayed(policy, histories)
            # Answers above the arm's own threshold were never followed up.
            for sure_at in (level for level in _SURE_AT if level <= policy.sure_at):
                gated = policy.model_copy(update={"sure_at": sure_at})
                pairs = zip(at_once, unsure, strict=True)
                yield Candidate(gated, [_gate(gated, quick, slow) for quick, slow in pairs])


def _gate(policy: Policy, quick: Replay, slow: Replay) -> Replay:
    return quick if reason_to_answer_at_once(quick.chosen, policy, quick.question) else slow


def _escalations(arm: dict[str, Any]) -> Iterator[Policy]:
    """The ways to treat an unsure answer that need no more than this arm recorded."""
    ran = Strategy(**{name: arm[name] for name in Strategy.model_fields if name in arm})
    if ran.mode in ("correct", "verify") and ran.correction_temperature == 0:
        stops = ["answer"] if ran.early_stop == "answer" else ["exact", "answer"]
        # With no verifier, the guard keeps nearly every first answer: that is `direct`.
        selections = ["last", "guarded"] if ran.mode == "verify" else ["last"]
        for rounds, stop, select in product(range(1, ran.rounds + 1), stops, selections):
            fields = {"rounds": rounds, "early_stop": stop, "select": select}
            yield Policy.model_validate({"then": ran.mode, "temperature": ran.temperature} | fields)
    elif ran.mode == "vote" and not ran.verified_only and ran.temperature is None:
        yield Policy(then="vote", temperature=0, samples=ran.samples)
    elif (explored := Policy(**arm.get("policy", {}))).lead > len(explored.views) > 0:
        for count in range(1, _MOST_VIEWS + 1):
            for views, lead in product(permutations(explored.views, count), _LEADS):
                yield Policy(
                    sure_at=explored.sure_at, then="look", temperature=0, views=views, lead=lead
                )
