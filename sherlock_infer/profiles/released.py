"""The exact correction text of the released weights. It is theirs, so it is downloaded."""

import ast
import hashlib
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path

from sherlock_infer.errors import SetupError
from sherlock_infer.profiles.schema import Profile

SOURCE_URL = (
    "https://raw.githubusercontent.com/DripNowhy/Sherlock/"
    "46e40246608a44b96e76aa042d39328fb99d2637/inference/demo/inference.py"
)
SHA256 = "7e279a048c877433c7ea3f99a7312ceb0a6eebe3371e950182c34b6174889423"
_CONSTANT = "CORRECTION_TEMPLATE"
_MAX_SOURCE_BYTES = 1 << 20


def template_path() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("SHERLOCK_CACHE_DIR") or cache / "sherlock-infer")
    return folder / f"correction-{SHA256[:12]}.txt"


def fetch_template(source: str | None = None) -> Path:
    """Store the template from a URL or file, which holds the authors' script or the bare text."""
    source = source or SOURCE_URL
    path = template_path()
    try:
        template = _extract(_read(source))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(template)
    except (OSError, ValueError, SyntaxError, HTTPException) as error:
        raise SetupError(
            f"The released weights need their correction template, and {source} did not give it "
            f"({error}). Download {SOURCE_URL} on any machine, then run "
            "`sherlock-infer prompts fetch --from FILE` here."
        ) from error
    return path


def with_released_template(profile: Profile) -> Profile:
    """The profile as it is served. Fetches the template if it is wanted and not yet stored."""
    if not profile.released_template:
        return profile
    path = template_path()
    if not (path.is_file() and _is_pinned(path.read_bytes())):
        fetch_template()
    text = path.read_bytes().decode()
    correction = text.replace("{Question}", "{question}").replace("{Example_Response}", "{draft}")
    templates = profile.templates.model_copy(update={"correction": correction})
    return profile.model_copy(update={"templates": templates})


def _read(source: str) -> bytes:
    is_url = source.startswith(("http://", "https://"))
    with urllib.request.urlopen(source, timeout=20) if is_url else Path(source).open("rb") as file:
        return bytes(file.read(_MAX_SOURCE_BYTES))


def _extract(source: bytes) -> bytes:
    if _is_pinned(source):
        return source
    for node in ast.walk(ast.parse(source)):  # Parsed, never executed.
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))) if name == _CONSTANT:
                if _is_pinned(text.encode()):
                    return text.encode()
    raise ValueError(f"it has no {_CONSTANT} with the pinned SHA-256")


def _is_pinned(template: bytes) -> bool:
    return hashlib.sha256(template).hexdigest() == SHA256
