"""The questions in a file, for `eval` and `batch` alike."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PIL import Image

from sherlock_infer.conversation import Question
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.tables import read_records
from sherlock_infer.images import Picture
from sherlock_infer.media import ImageSource, local_source
from sherlock_infer.sherlock import Sherlock


@dataclass(frozen=True)
class Row:
    id: str
    question: str
    images: tuple[ImageSource, ...] = ()
    answer: str = ""
    category: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """Option texts by letter."""
    hint: str = ""
    draft: str | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """The other columns, which some benchmarks score by."""
    problem: str | None = None
    """Why the row cannot be asked."""

    @property
    def prompt(self) -> str:
        if not self.choices:
            return self.question
        options = [f"{letter}. {text}" for letter, text in self.choices.items()]
        lines = [
            self.hint,
            self.question,
            *options,
            "Choose the right option, and give its letter.",
        ]
        return "\n".join(filter(None, lines))

    @cached_property
    def digest(self) -> str:
        """Changes with the question, its answer or its images, but not with where they are."""
        digest = hashlib.sha256(ascii((self.prompt, self.answer, self.draft)).encode())
        for image in self.images:
            digest.update(_content(image))
        return digest.hexdigest()[:16]

    async def load(self, sherlock: Sherlock, text: str) -> Question:
        if self.problem:
            raise InputError(self.problem)
        sherlock.limits.check("images", len(self.images))
        pictures = [await sherlock.media.load(image) for image in self.images]
        return Question(text, tuple(pictures), draft=self.draft)


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, record in enumerate(read_records(path), start=1):
        f = record.fields
        images = (local_source(f["image"], path.parent),) if f.get("image") else ()
        rows.append(
            Row(
                str(f.get("id", number)),
                f["question"],
                images,
                str(f.get("answer", "")),
                f.get("category", ""),
            )
        )
    return rows


def _content(image: ImageSource) -> bytes:
    if isinstance(image, Path):
        try:
            return image.read_bytes()
        except (OSError, ValueError):
            return b""  # Loading it reports the cause.
    if isinstance(image, Picture | Image.Image):
        return (image.pixels if isinstance(image, Picture) else image).tobytes()
    return image.encode() if isinstance(image, str) else image
