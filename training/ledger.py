"""Remembers the settings behind each part of a run, so that results from two never mix."""

import hashlib
import json
import time
from pathlib import Path
from typing import Any

from sherlock_infer.datasets.reading import read_rows
from sherlock_infer.datasets.recordings import recording_at
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import find_profile
from sherlock_infer.storage.files import write_atomically
from training.data.splits import Splits
from training.optimise.job import FEATURES
from training.progress import say
from training.settings import STAGES, Settings

_STORED = "work/settings.json"
_ONLINE_SPLITS = ("data.unlabelled", "data.question", "pairs.tries")
_MADE_WITH = {
    "base": ("seed", "base", "profile"),
    "data": ("data",),
    "teacher-data": ("teacher",),
    "r0": ("tuning", "r0"),
    "sft-data": ("control", "temperature"),
    "sft": ("sft",),
    "plain": (),
    "offline-data": ("pairs.cut", "pairs.offline"),
    "offline": ("loss", "offline"),
    "iter1-data": ("pairs", *_ONLINE_SPLITS),
    "iter1": ("iter1",),
    "iter2-data": (),
    "iter2": ("iter2",),
}
"""In the order of work. Each part also depends on the settings of those before it."""
_SIZES = ("data.held_out", "data.set_a", "data.set_b", "pairs.tries")
_IF_NOT_STORED = {"pairs.checkers": [], "report.rounds": 3, "report.shared_drafts": True}
"""What a run did before it had these settings."""
_NEW_IN_PRESETS = ("pairs.judge_model", "pairs.greedy_corrections")
"""A run that has not stored these takes them up."""


def with_precision(settings: Settings, out: Path) -> Settings:
    """Unless it is set, a run keeps the one that it began in, which is its processor's faster."""
    from sherlock_infer.engines.embedded.tuning import computes_bfloat16

    if "precision" in settings.tuning.model_fields_set:
        return settings
    if (file := out / _STORED).exists():
        precision = json.loads(file.read_bytes())["tuning.precision"]
    else:
        precision = "bfloat16" if settings.machine.gpus or computes_bfloat16() else "float32"
    tuning = settings.tuning.model_copy(update={"precision": precision})
    return settings.model_copy(update={"tuning": tuning})


def reconcile(settings: Settings, out: Path, *, rebuild: bool) -> None:
    """Refuse to go on from work that other settings made, or with `rebuild` set it aside."""
    file, current = out / _STORED, _current(settings)
    stored = _IF_NOT_STORED | json.loads(file.read_bytes()) if file.exists() else current
    changed = [name for name in stored | current if _differs(name, stored, current)]
    causes, stale = _made_with(changed, out)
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
    if {*changed} & {*_ONLINE_SPLITS, "control", "pairs.online"}:
        Splits(out / "work/data").forget_online()
    write_atomically(file, json.dumps(current, indent=2))


def _current(settings: Settings) -> dict[str, Any]:
    # The packaged prompts can change under a run, with an update of the checkout.
    prompts = find_profile(settings.base.model).templates.model_dump(
        include={"direct", "correction"}
    )
    stamps = {"data.source": _stamp(settings.data.source, with_labels=True)}
    if settings.data.unlabelled:
        stamps["data.unlabelled"] = _stamp(settings.data.unlabelled, with_labels=False)
    return _flat(prompts, "profile.templates.") | _flat(settings.model_dump(mode="json")) | stamps


def _differs(name: str, stored: dict[str, Any], current: dict[str, Any]) -> bool:
    is_left_to_the_data = name in _SIZES and current[name] is None  # Any size will do, then.
    is_a_new_default = name in _NEW_IN_PRESETS and name not in stored
    is_free = name.endswith(".licence") or is_left_to_the_data or is_a_new_default
    return not is_free and stored.get(name) != current.get(name)


def _made_with(changed: list[str], out: Path) -> tuple[list[str], list[Path]]:
    """The changes that matter, and the work that they make stale."""
    causes: list[str] = []
    stale: list[Path] = []
    for part, sections in _MADE_WITH.items():
        paths = [path for path in _paths(out, part) if path.exists()]
        if not stale and (paths or part != "teacher-data"):  # Not every dataset needs a teacher.
            prefixes = tuple(f"{section}." for section in sections)
            mine = [name for name in changed if f"{name}.".startswith(prefixes)]
            causes += [name for name in mine if part != "data" or name not in _ONLINE_SPLITS]
        if causes:
            stale += paths
    of_report = [name for name in changed if name in ("report.rounds", "report.shared_drafts")]
    if of_report and (report := out / "report").exists():
        return causes + of_report, [*(path for path in stale if path.parent != report), report]
    return causes, stale


def _paths(out: Path, part: str) -> list[Path]:
    work, report = out / "work", out / "report"
    if part == "base":
        return [work / part, work / FEATURES]
    if part == "data":  # Without the labelled splits, sampling starts afresh anyway.
        return [work / part, report / "base"] if Splits(work / part).has_labelled else []
    return [out / part, report / part, work / part] if part in (*STAGES, "plain") else [work / part]


def _stamp(source: str, *, with_labels: bool) -> str:
    """An edited data file is a changed setting too. A recording may grow, but for its labels."""
    path = Path(source).expanduser()
    if folder := recording_at(path):
        labels = [(row.id, row.answer) for row in read_rows(folder) if with_labels and row.answer]
        return f"{folder.resolve().name}, {hashlib.sha256(ascii(labels).encode()).hexdigest():.12}"
    if not path.is_file():
        return source
    with path.open("rb") as file:
        return f"{path.name}, {hashlib.file_digest(file, 'sha256').hexdigest():.12}"


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= (
            _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat
