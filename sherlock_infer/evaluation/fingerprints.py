"""What must stay the same for a run to be resumed."""

import hashlib
from pathlib import Path
from typing import Any

from sherlock_infer.evaluation.arms import Arm
from sherlock_infer.model import Model
from sherlock_infer.sherlock import Sherlock
from sherlock_infer.strategy import REVIEWED_MODES


def model_fingerprint(model: Model) -> dict[str, Any]:
    """Leaves out `auto`'s policy, so that calibrating a profile does not void the other modes."""
    info = model.engine.info
    weights = sorted(Path(info.source or info.model).glob("*.safetensors"))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in weights]
    return {
        "model": info.model,
        "weights": hashlib.sha256(repr(stamps).encode()).hexdigest()[:16] if stamps else None,
        "profile": model.profile.model_dump(
            mode="json", exclude={"name", "auto", "control_tokens"}, exclude_none=True
        ),
    }


def arm_fingerprint(arm: Arm, sherlock: Sherlock) -> dict[str, Any]:
    strategy, profile = arm.strategy, arm.profile or sherlock.generator.profile
    fields = strategy.model_dump(mode="json", exclude_unset=True) | {"mode": strategy.mode}
    if arm.profile:
        fields["generator"] = model_fingerprint(Model(sherlock.generator.engine, arm.profile))
    if strategy.mode == "auto" and profile.auto:
        fields["policy"] = profile.auto.model_dump(mode="json", exclude_defaults=True)
    if sherlock.verifier and (strategy.mode in (*REVIEWED_MODES, "auto") or strategy.verified_only):
        fields["verifier"] = model_fingerprint(sherlock.verifier)
    return fields
