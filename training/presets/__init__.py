"""Reads settings from a preset or a user's file, and applies `--set` changes."""

import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from sherlock_infer.core.validation import explained
from sherlock_infer.errors import SetupError
from training.settings import Settings

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_DESCRIBED_BY = {
    "base.model": ("base.licence",),
    "data.source": ("data.licence", "data.held_out", "data.set_a", "data.set_b", "pairs.tries"),
}


def load_settings(preset: str, changes: Sequence[str] = ()) -> Settings:
    """`preset` is a name or a file, and each change is `section.name=value`."""
    fields = _read(preset)
    # All at once, so that a size counts whether it is given before the source or after it.
    fields = _changed(fields, reduce(merged, map(_parse, changes), {}))
    with explained(SetupError, "Setting "):
        return Settings.model_validate(fields)


def merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    result = old | new
    for name in old.keys() & new.keys():
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            result[name] = merged(old[name], new[name])
    return result


def _changed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Licences and sizes describe a model or its data, and say nothing of a replacement."""
    result = merged(old, new)
    for subject, descriptions in _DESCRIBED_BY.items():
        if _value(old, subject) not in (None, _value(result, subject)):
            for name in descriptions:
                if _value(new, name) is None and _value(result, name) is not None:
                    section, key = name.split(".")
                    del result[section][key]
    return result


def _value(fields: dict[str, Any], name: str) -> Any:
    section, key = name.split(".")
    return fields[section].get(key) if isinstance(fields.get(section), dict) else None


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
    return _changed(_read(parent), fields)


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
