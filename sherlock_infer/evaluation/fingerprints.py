"""What must stay the same for a run to be resumed."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.arms import Arm
from sherlock_infer.sherlock import Sherlock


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
    strategy, profile = arm.strategy, arm.profile_for(sherlock.generator)
    fields = strategy.model_dump(mode="json", exclude_unset=True) | {"mode": strategy.mode}
    if arm.profile:
        fields["generator"] = model_fingerprint(Model(sherlock.generator.engine, profile))
    if strategy.mode == "auto" and profile.auto:
        fields["policy"] = profile.auto.model_dump(mode="json", exclude_defaults=True)
    if sherlock.verifier and (strategy.needs_verifier or strategy.mode == "auto"):
        fields["verifier"] = model_fingerprint(sherlock.verifier)
    return fields


def check_unchanged(output: Path, what: str, stored: object, current: object) -> None:
    """Results from different settings or data must never be mixed."""
    if isinstance(stored, dict) and isinstance(current, dict):
        for key in stored | current:
            check_unchanged(output, f"{what}: {key}", stored.get(key), current.get(key))
    elif stored != current:
        raise InputError(
            f"{output} holds results from other settings ({what} was {stored!r:.80} and is now "
            f"{current!r:.80}). Name another output, or delete this one."
        )


def check_rows(output: Path, stored: Iterable[tuple[str, str]], rows: Sequence[Row]) -> None:
    """`stored` is the id and digest of each row that has been answered."""
    by_id = {row.id: row for row in rows}
    if len(by_id) < len(rows):
        raise InputError("Two questions have the same id.")
    for row_id, digest in stored:
        row = by_id.get(row_id)
        if row is None or row.digest != digest:
            raise InputError(
                f"{output} holds results from other data: question {row_id!r} has "
                f"{'changed' if row else 'gone'}. Name another output, or delete this one."
            )
