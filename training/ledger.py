"""Remembers the settings behind each part of a run, so that results from two never mix."""

import hashlib
import json
import time
from pathlib import Path
from typing import Any

from sherlock_infer.errors import InputError
from sherlock_infer.profiles import find_profile
from sherlock_infer.storage.files import write_atomically
from training.data.splits import Splits
from training.progress import say
from training.settings import STAGES, Settings

_MADE_WITH = {
    "base": ("seed", "base", "profile"),
    "data": ("data",),
    "r0": ("tuning", "r0"),
    "sft-data": ("control", "temperature"),
    "sft": ("sft",),
    "offline-data": ("pairs.cut", "pairs.offline"),
    "offline": ("loss", "offline"),
    "iter1-data": ("pairs",),
    "iter1": ("iter1",),
    "iter2-data": (),
    "iter2": ("iter2",),
}
"""In the order of work. Each part also depends on the settings of those before it."""


def reconcile(settings: Settings, out: Path, *, rebuild: bool) -> None:
    """Refuse to go on from work that other settings made, or with `rebuild` set it aside."""
    file, current = out / "work/settings.json", _flat(settings.model_dump(mode="json"))
    # The packaged prompts can change under a run, with an update of the checkout.
    prompts = find_profile(settings.base.model).templates.model_dump(
        include={"direct", "correction"}
    )
    current = _flat(prompts, "profile.templates.") | current | _stamp(settings.data.source)
    stored = json.loads(file.read_bytes()) if file.exists() else current
    changed = [name for name in stored | current if stored.get(name) != current.get(name)]
    changed = [name for name in changed if not name.endswith(".licence")]
    causes: list[str] = []
    stale: list[Path] = []
    for part, sections in _MADE_WITH.items():
        if not stale:
            prefixes = tuple(f"{section}." for section in sections)
            causes += [name for name in changed if f"{name}.".startswith(prefixes)]
        if causes:
            stale += [path for path in _paths(out, part) if path.exists()]
    if stale and not rebuild:
        was = (
            f"{name} was {stored.get(name)!r} and is now {current.get(name)!r}" for name in causes
        )
        raise InputError(
            f"{stale[0]} was made with other settings: {'; '.join(was)}. Change them back, name "
            "another output, or add --rebuild to set it aside and redo it and all that follows."
        )
    aside = out / "replaced" / time.strftime("%Y%m%d-%H%M%S")
    for path in stale:
        say(f"Moving {path} to {aside}")
        (aside / path.relative_to(out)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(aside / path.relative_to(out))
    write_atomically(file, json.dumps(current, indent=2))


def _paths(out: Path, part: str) -> list[Path]:
    if part == "data" and not Splits(out / "work/data").are_made:
        return []  # Sampling starts afresh anyway.
    published = [out / part, out / "report" / part] if part in STAGES else []
    return [*published, out / "work" / part]


def _stamp(source: str) -> dict[str, Any]:
    """An edited data file is a changed setting too."""
    if not (path := Path(source).expanduser()).is_file():
        return {}
    with path.open("rb") as file:
        return {
            "data.source": f"{path.name}, {hashlib.file_digest(file, 'sha256').hexdigest():.12}"
        }


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= (
            _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat
