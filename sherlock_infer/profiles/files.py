"""Finds, reads and writes profile files."""

import tomllib
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import tomli_w

from sherlock_infer.core.validation import explained
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles.schema import Profile
from sherlock_infer.storage.files import write_atomically

PROFILE_FILE = "sherlock_profile.toml"
"""A checkpoint's profile, beside its weights."""

_PACKAGED = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
_BY_MODEL_NAME = {
    "*llama*11b-sherlock*": "sherlock",
    "*mm-verify*": "mm-verify",
    "*smolvlm-500m-instruct": "smolvlm-500m",
    "*smolvlm*": "smolvlm",
    "*llama-3.2*vision*": "llama-vision",
    "*thinking*": "thinking",
}


def find_profile(*model_names: str) -> Profile:
    """The profile saved with a model's weights, else the packaged one for its name."""
    for name in model_names:
        if (saved := Path(name, PROFILE_FILE)).is_file():
            return load_profile(saved)
    for pattern, profile in _BY_MODEL_NAME.items():
        if any(fnmatch(Path(name).name.lower(), pattern) for name in model_names):
            return load_profile(profile)
    return load_profile("generic")


def load_profile(source: str | Path) -> Profile:
    """Read a file, or a packaged profile by name. What it omits comes from the one it `extends`."""
    try:
        with explained(SetupError, f"Profile {source}: "):
            return Profile.model_validate(_read(_PACKAGED.get(str(source), Path(source))))
    except (OSError, ValueError) as error:
        raise SetupError(f"Profile {source} cannot be read: {error}") from error


def save_profile(profile: Profile, path: Path) -> None:
    """Write every field, so that later changes to the packaged profiles do not reach it."""
    fields = profile.model_dump(mode="json", exclude_none=True)
    write_atomically(path, tomli_w.dumps(fields, multiline_strings=True))


def _read(path: Path) -> dict[str, Any]:
    fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if not fields:
        raise ValueError("it is empty")
    if path == _PACKAGED["generic"]:
        return fields
    parent = str(fields.pop("extends", "generic"))
    if parent not in _PACKAGED:
        raise ValueError(f"`extends` must be one of {', '.join(sorted(_PACKAGED))}")
    inherited: dict[str, Any] = _read(_PACKAGED[parent]) | {"name": path.stem}
    if isinstance(templates := fields.get("templates"), dict):
        fields["templates"] = inherited["templates"] | templates
    return inherited | fields
