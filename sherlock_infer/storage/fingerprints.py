"""What must stay the same for a run to be resumed."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sherlock_infer.core.strategy import Strategy
from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.sherlock import Sherlock

_ALWAYS_STORED = {"format_version", "processor", "guess", "released_template"}
"""Other fields with a default count only when they are set, so that a new one voids no run."""


def model_fingerprint(model: Model) -> dict[str, Any]:
    """Leaves out `auto`'s policy, so that calibrating a profile does not void the other modes."""
    info, profile = model.engine.info, model.profile
    weights = sorted(Path(info.source or info.model).glob("*.safetensors"))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in weights]
    unrelated = {"name", "auto", "control_tokens", "thinks", "fixed_edge", "pages_at_once"}
    unrelated |= {"asks_by_field", "review_below"}
    return {
        "model": info.model,
        "weights": hashlib.sha256(repr(stamps).encode()).hexdigest()[:16] if stamps else None,
        "profile": profile.model_dump(mode="json", exclude=unrelated, exclude_defaults=True)
        | profile.model_dump(mode="json", include=_ALWAYS_STORED),
    }


def mode_fingerprint(strategy: Strategy, sherlock: Sherlock) -> dict[str, Any]:
    fields = strategy.model_dump(mode="json", exclude_unset=True, exclude={"checkers"})
    fields["mode"], plan = strategy.mode, sherlock.plan(strategy)
    if strategy.mode == "auto" and (policy := sherlock.generator.profile.auto):
        unused = {"recheck_fields_below", "field_confidence"} if plan.json_schema is None else None
        fields["policy"] = policy.model_dump(mode="json", exclude_defaults=True, exclude=unused)
    if plan.field_questions:
        fields["asks_by_field"] = True
    if sherlock.verifier and (plan.uses_second_model or strategy.mode == "auto"):
        fields["verifier"] = model_fingerprint(sherlock.verifier)
    implied = {"verifier"} if strategy.mode != "auto" else set()
    if checkers := sorted({*plan.checkers} - implied):
        fields["checkers"] = checkers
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
