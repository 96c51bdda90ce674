"""An engine together with the profile that says how to talk to it."""

from dataclasses import dataclass

from sherlock_infer.engines import Engine
from sherlock_infer.profiles import Profile


@dataclass
class Model:
    engine: Engine
    profile: Profile
    was_seen_thinking: bool | None = None
    """Whether it has closed thinking that it never opened. None before its first reply."""

    @property
    def thinks_untagged(self) -> bool:
        return (
            self.profile.thinks or self.engine.info.opens_thinking or bool(self.was_seen_thinking)
        )
