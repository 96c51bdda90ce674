"""Reads settings from a preset or a user's file, and applies `--set` changes."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sherlock_infer.core.validation import explained
from sherlock_infer.errors import SetupError
from training.settings import Settings

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_settings(preset: str, changes: Sequence[str] = ()) -> Settings:
    """`preset` is a name or a file, and each change is `section.name=value`."""
    fields = _read(preset)
    for change in changes:
        fields = merged(fields, _parse(change))
    with explained(SetupError, "Setting "):
        return Settings.model_validate(fields)


def merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    result = old | new
    for name in old.keys() & new.keys():
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            result[name] = merged(old[name], new[name])
    # A licence describes the model or data beside it, and says nothing of a replacement.
    if "licence" not in new and any(result.get(key) != old.get(key) for key in ("model", "source")):
        result.pop("licence", None)
    return result


def _read(preset: str) -> dict[str, Any]:
    path = PRESETS.get(preset.lower(), Path(preset))
    if not path.is_file():
        raise SetupError(f"{preset} is neither a file nor a preset ({', '.join(PRESETS)}).")
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SetupError(f"{path} is not valid TOML: {error}") from error
    if "extends" not in fields:
        return fields
    if (parent := str(fields.pop("extends")).lower()) not in PRESETS:
        raise SetupError(f"{path}: `extends` must be one of {', '.join(PRESETS)}.")
    return merged(_read(parent), fields)


def _parse(change: str) -> dict[str, Any]:
    name, equals, text = map(str.strip, change.partition("="))
    if not equals:
        raise SetupError(f"--set {change}: write it as NAME=VALUE, such as sft.lr=1e-6.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # Words and paths need no quotes.
    for key in reversed(name.split(".")):
        value = {key: value}
    return dict(value)
