"""An engine together with the profile that says how to talk to it."""

from dataclasses import dataclass

from sherlock_infer.engines import Engine
from sherlock_infer.profiles import Profile


@dataclass(frozen=True)
class Model:
    engine: Engine
    profile: Profile
