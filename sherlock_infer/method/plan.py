"""Resolves a request, once. Nothing after this asks for the mode's name."""

from collections.abc import Collection
from dataclasses import dataclass

from sherlock_infer.core.limits import Limits
from sherlock_infer.core.strategy import EarlyStop, Select, Strategy
from sherlock_infer.profiles import Policy, Profile
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.schemas.questions import FieldQuestion, field_questions

_POLICY_SETTINGS = {"temperature", "rounds", "early_stop", "select", "samples"}


@dataclass(frozen=True)
class Plan:
    """Which checkers run, how to revise, when to stop, and how to choose."""

    checkers: tuple[str, ...]
    """These judge every complete attempt."""
    has_critic: bool
    """The second model comments on each draft, with no verdict."""
    rounds: int
    repair_rounds: int
    """The limit instead, for as long as no attempt fits the schema."""
    rereads: bool
    """Correct an answer even if no checker objects to it."""
    recheck_below: float
    """An answer less likely than this is asked for again, with the text read from the image."""
    recheck_fields_below: float
    sure_at: float
    """A first answer this likely is neither reread, voted on nor sent to the verifier."""
    samples: int
    """The attempts in a vote, or 0 if there is none."""
    answers_first: bool
    """Start with one answer, and not with a vote."""
    early_stop: EarlyStop
    select: Select
    trained: bool
    temperature: float
    sample_temperature: float
    correction_temperature: float
    top_p: float
    seed: int | None
    max_tokens: int
    json_schema: Schema | None
    field_questions: tuple[FieldQuestion, ...]
    """Empty unless the schema is asked one field at a time."""
    asked_for: frozenset[str]
    """The options that the user set."""

    @property
    def uses_second_model(self) -> bool:
        return self.has_critic or "verifier" in self.checkers

    @property
    def is_single_attempt(self) -> bool:
        """What the model writes first is returned as it is."""
        may_correct = self.rounds and (self.rereads or self.checkers)
        return not (self.samples or may_correct) and self.json_schema is None


def resolve(
    strategy: Strategy,
    profile: Profile,
    available: Collection[str],
    limits: Limits | None = None,
    *,
    has_draft: bool = False,
) -> Plan:
    """`available` names the checkers that could run on this question."""
    limits, is_auto = limits or Limits(), strategy.mode == "auto"
    policy = _policy(profile, available, has_draft) if is_auto else Policy()
    mode = policy.then if is_auto else strategy.mode
    given = strategy.model_dump(exclude_unset=True, exclude_none=True)
    of_policy = policy.model_dump(include=_POLICY_SETTINGS, exclude_none=True) if is_auto else {}
    settings = strategy.model_copy(update=of_policy | given)
    select = settings.select or ("last" if profile.trained_to_correct else "guarded")
    checkers = _checkers(strategy, select, available, policy)
    rounds = 0 if strategy.mode == "direct" else min(settings.rounds, limits.max_rounds)
    schema, is_direct = strategy.json_schema, strategy.mode == "direct"
    # Even `direct` writes once, if its draft does not fit.
    repair_rounds = max(
        rounds, has_draft, 0 if is_direct else min(strategy.rounds, limits.max_rounds)
    )
    # The paper's loop, which `last` keeps, shows the model whole responses.
    by_field = profile.asks_by_field and not (is_direct or profile.sections or select == "last")
    for_fields = policy.recheck_fields_below
    return Plan(
        checkers=checkers,
        has_critic=mode == "critique",
        rounds=rounds,
        repair_rounds=repair_rounds,
        rereads=mode in ("correct", "critique"),
        recheck_below=policy.recheck_below,
        recheck_fields_below=policy.recheck_below if for_fields is None else for_fields,
        sure_at=policy.sure_at,
        samples=min(settings.samples, limits.max_samples) if mode == "vote" else 0,
        answers_first=strategy.mode != "vote",
        early_stop=settings.early_stop,
        select=select,
        trained=profile.trained_to_correct,
        temperature=profile.temperature if settings.temperature is None else settings.temperature,
        sample_temperature=given.get("temperature", profile.sample_temperature),
        correction_temperature=strategy.correction_temperature,
        top_p=strategy.top_p or profile.top_p,
        seed=strategy.seed,
        max_tokens=strategy.max_tokens or profile.max_tokens,
        json_schema=schema,
        field_questions=tuple(field_questions(schema)) if schema and by_field else (),
        asked_for=frozenset(given),
    )


def _policy(profile: Profile, available: Collection[str], has_draft: bool) -> Policy:
    """The calibrated policy if it can run here, else the safest one for the profile."""
    policy, has_verifier = profile.auto, "verifier" in available
    if policy is None or (policy.then == "verify" and not has_verifier):
        policy = Policy(then="correct" if profile.trained_to_correct else "direct")
        if profile.trained_to_correct and not (has_verifier or has_draft):
            policy = Policy(then="correct", early_stop="answer")  # Nothing new would reach it.
    if has_draft:  # A draft is sent to be checked, by everything that can.
        rereads = policy if policy.then in ("correct", "verify") else Policy(then="correct")
        return rereads.model_copy(update={"skip": (), "sure_at": 1.0})
    return policy


def _checkers(
    strategy: Strategy, select: Select, available: Collection[str], policy: Policy
) -> tuple[str, ...]:
    wanted: Collection[str]
    if strategy.mode == "direct":
        wanted = ()
    elif strategy.checkers is not None:
        wanted = strategy.checkers
    elif strategy.mode in ("auto", "verify"):
        wanted = {*available} - {*policy.skip}
    elif strategy.mode == "correct" and select == "guarded":
        wanted = {*available} - {"verifier"}
    else:
        wanted = ()
    if strategy.mode == "vote" and strategy.verified_only:
        wanted = {*wanted, "verifier"}
    elif strategy.mode == "critique":
        wanted = {*wanted} - {"verifier"}  # It is the critic.
    return tuple(name for name in available if name in wanted)
