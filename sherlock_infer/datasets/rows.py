"""One question to be asked, for `eval` and `batch` alike."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PIL import Image

from sherlock_infer.answers.notation import folded
from sherlock_infer.answers.options import options_in
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import ImageSource
from sherlock_infer.media.picture import Picture
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.sherlock import Sherlock

_DIGESTED_BYTES = 64 << 20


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
    pages: str | None = None
    json_schema: Schema | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """The other columns, which some benchmarks score by."""
    problem: str | None = None
    """Why the row cannot be asked."""

    @cached_property
    def prompt(self) -> str:
        """A choice question gets its options, unless it lists them already."""
        if not self.choices:
            return self.question
        lines = [self.hint, self.question]
        listed = options_in(self.question).values()
        if list(map(folded, listed)) != list(map(folded, self.choices.values())):
            lines += [f"{letter}. {text}" for letter, text in self.choices.items()]
            lines.append("Choose the right option, and give its letter.")
        return "\n".join(filter(None, lines))

    @cached_property
    def digest(self) -> str:
        """Changes with the question, its answer or its images, but not with where they are."""
        digest = hashlib.sha256(ascii((self.prompt, self.answer, self.draft)).encode())
        digest.update((self.pages or "").encode())
        digest.update(ascii(self.json_schema).encode() if self.json_schema else b"")
        for image in self.images:
            if isinstance(image, Path):
                with suppress(OSError, ValueError), image.open("rb") as file:  # `load` says why.
                    digest.update(file.read(_DIGESTED_BYTES))
            elif isinstance(image, Picture | Image.Image):
                digest.update((image.pixels if isinstance(image, Picture) else image).tobytes())
            else:
                digest.update(image.encode() if isinstance(image, str) else image)
        return digest.hexdigest()[:16]

    def strategy(self, common: Strategy) -> Strategy:
        """A schema that is given for every row goes before the row's own."""
        if common.json_schema is None and self.json_schema is not None:
            return common.model_copy(update={"json_schema": self.json_schema})
        return common

    async def load(self, sherlock: Sherlock) -> Question:
        if self.problem:
            raise InputError(self.problem)
        pictures = await sherlock.media.load_all(self.images, self.pages)
        return Question(self.prompt, pictures, draft=self.draft)
