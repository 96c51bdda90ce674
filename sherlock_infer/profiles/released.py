"""The exact prompts that published weights were trained on. They are theirs, so are downloaded."""

import ast
import hashlib
import os
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from sherlock_infer.errors import SetupError
from sherlock_infer.profiles.schema import Profile

_MAX_SOURCE_BYTES = 1 << 20


@dataclass(frozen=True)
class Published:
    template: str
    """Which of a profile's templates it is."""
    url: str
    """Of the authors' script that holds it."""
    sha256: str
    """Of the text, with its slots in braces."""
    slots: tuple[str, str]
    """The authors' names for the question and the draft."""
    cue: str = ""

    @property
    def path(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("SHERLOCK_CACHE_DIR") or cache / "sherlock-infer")
        return folder / f"{self.template}-{self.sha256[:12]}.txt"

    def is_text(self, text: bytes) -> bool:
        return hashlib.sha256(text).hexdigest() == self.sha256


PUBLISHED = {
    "correction": Published(
        "correction",
        "https://raw.githubusercontent.com/DripNowhy/Sherlock/"
        "46e40246608a44b96e76aa042d39328fb99d2637/inference/demo/inference.py",
        "7e279a048c877433c7ea3f99a7312ceb0a6eebe3371e950182c34b6174889423",
        ("{Question}", "{Example_Response}"),
    ),
    "verifier": Published(
        "verifier",
        "https://raw.githubusercontent.com/Aurora-slz/MM-Verify/"
        "004de5a9ad316f051dd604addaf21606d9a6e0b8/data_syn/verify_label.py",
        "f7a270ac304ca2faaf8f5d070f50bfb3f82fd1aebba73c1cc73de294d60da52b",
        ("{question}", "{solution}"),
        cue="\n\nVerification: Let's verify step by step.",  # The paper's appendix adds it.
    ),
}


def fetch_template(source: str, *wanted: Published) -> Path:
    """Store a template from a URL or file, which holds the authors' script or the bare text."""
    wanted = wanted or tuple(PUBLISHED.values())
    try:
        for text in _texts(_read(source)):
            for published in filter(lambda each: each.is_text(text), wanted):
                published.path.parent.mkdir(parents=True, exist_ok=True)
                published.path.write_bytes(text)
                return published.path
        raise ValueError("it has no text with the pinned SHA-256")
    except (OSError, ValueError, SyntaxError, HTTPException) as error:
        raise SetupError(
            f"Published weights need their own {' or '.join(each.template for each in wanted)} "
            f"template, and {source} did not give it ({error}). Download "
            f"{' or '.join(each.url for each in wanted)} on any machine, then run "
            "`sherlock-infer prompts fetch --from FILE` here."
        ) from error


def with_released_template(profile: Profile) -> Profile:
    """A generator's profile as it is served. Fetches the template if it is not yet stored."""
    return _with(profile, PUBLISHED["correction"]) if profile.released_template else profile


def with_released_verifier(profile: Profile) -> Profile:
    """The same for a verifier's."""
    return _with(profile, PUBLISHED["verifier"]) if profile.released_verifier else profile


def _with(profile: Profile, published: Published) -> Profile:
    if not (published.path.is_file() and published.is_text(published.path.read_bytes())):
        fetch_template(published.url, published)
    question, draft = published.slots
    text = published.path.read_bytes().decode()
    text = text.replace(question, "{question}").replace(draft, "{draft}") + published.cue
    templates = profile.templates.model_copy(update={published.template: text})
    return profile.model_copy(update={"templates": templates})


def _read(source: str) -> bytes:
    is_url = source.startswith(("http://", "https://"))
    with urllib.request.urlopen(source, timeout=20) if is_url else Path(source).open("rb") as file:
        return bytes(file.read(_MAX_SOURCE_BYTES))


def _texts(source: bytes) -> Iterator[bytes]:
    """The file itself, and then each string in it. It is parsed, never executed."""
    yield source
    for node in ast.walk(ast.parse(source)):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        yield "".join(map(_literal, parts)).encode(errors="replace")


def _literal(node: ast.AST) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.FormattedValue(ast.Subscript(slice=ast.Constant(str(key)))):
            return f"{{{key}}}"
    return ""
