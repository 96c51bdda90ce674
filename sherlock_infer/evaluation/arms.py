"""The things that an evaluation compares: each arm is a strategy with a name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sherlock_infer.core.strategy import MODES, Options, Strategy
from sherlock_infer.core.validation import explained
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import Policy, Profile

BASELINE = "direct"
"""The greedy direct answer, which every other arm is measured against."""


@dataclass(frozen=True)
class Arm:
    strategy: Strategy
    profile: Profile | Callable[[Profile], Profile] | None = None
    """Replaces or alters the generator's profile, for example to try another policy for `auto`."""

    def profile_for(self, generator: Model) -> Profile:
        if callable(self.profile):
            return self.profile(generator.profile)
        return self.profile or generator.profile


def parse_arms(modes: str, common: Options | None = None) -> dict[str, Arm]:
    """Read `direct,correct:select=last:rounds=1`. A variant's settings override `common`."""
    shared = _given(common) if common else {}
    names = filter(None, "".join(modes.lower().split()).split(","))
    arms = {name: _arm(name, shared) for name in names if name != BASELINE}
    return {BASELINE: _baseline(shared), **arms}


def with_baseline(arms: Mapping[str, Arm | Strategy]) -> dict[str, Arm]:
    """The arms, led by the baseline, which is greedy whatever the profile's temperature is."""
    given = {name: arm if isinstance(arm, Arm) else Arm(arm) for name, arm in arms.items()}
    baseline = given.pop(BASELINE, None)
    settings = _given(baseline.strategy) if baseline else {}
    if not baseline and given:  # Arms that write JSON are measured against one that does too.
        settings = (
            {"json_schema": schema}
            if (schema := next(iter(given.values())).strategy.json_schema)
            else {}
        )
    return {BASELINE: _baseline(settings), **given}


def _given(options: Options) -> dict[str, Any]:
    """Not a dump, which would part a schema from its Pydantic class."""
    return {name: value for name, value in options if name in options.model_fields_set}


def _baseline(settings: dict[str, Any]) -> Arm:
    return Arm(Strategy(mode="direct", temperature=0, **_form(settings)))


def _form(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a response, and not those that choose among responses."""
    return {name: settings[name] for name in ("max_tokens", "json_schema") if name in settings}


def _arm(name: str, shared: dict[str, Any]) -> Arm:
    if name == "evidence":
        return Arm(Strategy(mode="auto", checkers=["text"], **_form(shared)), _rechecking)
    mode, *settings = name.split(":")
    if mode not in MODES:
        raise InputError(
            f"--modes: {mode!r} is not one of {', '.join(MODES)}, evidence. "
            "Write a variant as correct:select=last:rounds=1."
        )
    fields = shared | {"mode": mode}
    for setting in settings:
        key, equals, value = setting.partition("=")
        fields[key.replace("-", "_")] = value if equals else True
    with explained(InputError, f"--modes {name}: "):
        return Arm(Strategy(**fields))


def _rechecking(profile: Profile) -> Profile:
    """Makes `auto` ask again about printed answers too, so that calibration sees when that pays."""
    return profile.model_copy(update={"auto": Policy(temperature=0, rounds=1, recheck_below=1)})
