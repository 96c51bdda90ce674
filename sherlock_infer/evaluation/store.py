"""An evaluation's folder: its settings, the generator's profile, and one row for each answer."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from sherlock_infer.core.trace import Attempt, Trace
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import PROFILE_FILE, Profile, load_profile, save_profile
from sherlock_infer.storage.files import write_atomically
from sherlock_infer.storage.fingerprints import check_unchanged
from sherlock_infer.storage.journal import read_journal

SETTINGS_FILE = "run.json"
TRACES_FILE = "traces.jsonl"
SUMMARY_FILE = "summary.json"
PAGE_FILE = "report.html"


class Outcome(BaseModel):
    """One arm's answer to one question. A later row with the same arm and id replaces it."""

    format_version: Literal[1] = 1
    id: str
    arm: str
    category: str = ""
    gold: str
    score: float | None = None
    """From 0 to 1. None if it needs a judge and there was none; 0 for a row that failed."""
    attempt_scores: list[float | None] = []
    """In the order of `trace.attempts`."""
    unread: bool = False
    """No rule found an answer in the response, and no judge read it."""
    judge: str | None = None
    grades: dict[str, float] = {}
    """What the judge gave each response that it saw."""
    cluster: str = ""
    groups: dict[str, str] = {}
    """`Benchmark.cluster` and `Benchmark.groups` of the question."""
    digest: str
    """Of the question, its images and its answer, so that changed data is noticed."""
    error: str | None = None
    trace: Trace | None = None

    @property
    def scored_attempts(self) -> list[tuple[Attempt, float | None]]:
        """Of a document whose pages were asked apart, only those that led to the answer."""
        if self.trace is None:
            return []
        pages = self.trace.attempts[self.trace.chosen].images
        pairs = zip(self.trace.attempts, self.attempt_scores, strict=True)
        return [(attempt, score) for attempt, score in pairs if attempt.images == pages]


class Settings(BaseModel):
    format_version: Literal[1] = 1
    benchmark: str
    generator: dict[str, Any]
    arms: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    settings: Settings
    profile: Profile
    outcomes: dict[str, dict[str, Outcome]]
    """By arm, then by question id."""


def load_run(folder: Path | str) -> StoredRun:
    folder = Path(folder)
    settings = _read_settings(folder)
    outcomes: dict[str, dict[str, Outcome]] = {arm: {} for arm in settings.arms}
    for outcome in read_journal(folder / TRACES_FILE, Outcome):
        outcomes.setdefault(outcome.arm, {})[outcome.id] = outcome
    return StoredRun(folder, settings, load_profile(folder / PROFILE_FILE), outcomes)


def begin_run(folder: Path, settings: Settings, profile: Profile) -> StoredRun:
    """Start a run, or add arms to one whose other settings are the same."""
    check_folder(folder)
    if (folder / SETTINGS_FILE).exists():
        stored = _read_settings(folder)
        check_unchanged(folder, "the benchmark", stored.benchmark, settings.benchmark)
        check_unchanged(folder, "the generator", stored.generator, settings.generator)
        _check_checkers(folder, stored, settings)
        for name in stored.arms.keys() & settings.arms.keys():
            check_unchanged(folder, name, stored.arms[name], settings.arms[name])
        settings = settings.model_copy(update={"arms": stored.arms | settings.arms})
    write_atomically(folder / SETTINGS_FILE, settings.model_dump_json(indent=2))
    save_profile(profile, folder / PROFILE_FILE)
    return load_run(folder)


def check_folder(folder: Path, *, of_several: bool = False) -> None:
    """Refuses a folder in which a run, or the report `of_several`, would overwrite a stranger's."""
    names = [SUMMARY_FILE, PAGE_FILE]
    if of_several:
        with suppress(OSError, ValueError, TypeError):
            if {"format_version", "modes", "runs"} <= {
                *json.loads((folder / SUMMARY_FILE).read_bytes())
            }:
                return
    elif (folder / SETTINGS_FILE).exists():
        _read_settings(folder)
        return
    else:
        names += [TRACES_FILE, PROFILE_FILE]
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder} holds a {taken[0]} of something else. Name another --out.")


def _check_checkers(folder: Path, stored: Settings, settings: Settings) -> None:
    changes = [
        f"`{name}` now runs the checkers {arm.get('checkers', [])}, not "
        f"{stored.arms[name].get('checkers', [])}. Redo it under another name, such as "
        f"{name}:checkers={_as_option(arm)}."
        for name, arm in settings.arms.items()
        if name in stored.arms and arm.get("checkers") != stored.arms[name].get("checkers")
    ]
    if changes:
        raise InputError(
            f"{folder} holds results that cannot be continued. {' '.join(changes)} "
            "What is stored stays in the report, and the other modes resume."
        )


def _as_option(arm: dict[str, Any]) -> str:
    implied = ["verifier"] if arm["mode"] == "verify" and "verifier" in arm else []
    return "+".join([*arm.get("checkers", []), *implied]) or "none"


def _read_settings(folder: Path) -> Settings:
    try:
        return Settings.model_validate_json((folder / SETTINGS_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder} is not the output of this version's `sherlock-infer eval`: "
            f"its {SETTINGS_FILE} is missing or unreadable."
        ) from error
