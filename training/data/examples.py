"""The records that stages pass on to each other."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from PIL import Image
from pydantic import BaseModel

from sherlock_infer.core.question import Question
from sherlock_infer.media.picture import Picture


class Pair(BaseModel, frozen=True):
    """A better and a worse response, both cut at the same place."""

    cut: int
    noise: float
    chosen_prefix: str
    chosen_suffix: str
    rejected_prefix: str
    rejected_suffix: str

    @property
    def chosen(self) -> str:
        return self.chosen_prefix + self.chosen_suffix

    @property
    def rejected(self) -> str:
        return self.rejected_prefix + self.rejected_suffix


class Example(BaseModel, frozen=True):
    """A question, with a `response` to imitate (after a `draft` too) or a `pair` to prefer from."""

    format_version: Literal[1] = 1
    id: str
    question: str
    images: tuple[str, ...]
    """File names in the run's image folder."""
    json_schema: dict[str, Any] | None = None
    answer: str = ""
    """A short label, for which a teacher has to write the `response`."""
    response: str = ""
    draft: str | None = None
    pair: Pair | None = None

    @property
    def label(self) -> str:
        """Where several answers are right, the first."""
        return self.answer.split("<OR>")[0].strip()

    def load(self, image_folder: Path) -> Question:
        pictures = [Picture(Image.open(image_folder / name).convert("RGB")) for name in self.images]
        return Question(self.question, tuple(pictures))


class Dropped(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    id: str
    reason: str
    detail: str = ""


class Unusable(Exception):
    """One record cannot be trained on. It is counted under its reason, and the rest go on."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail

    def named(self, record_id: str) -> Dropped:
        return Dropped(id=record_id, reason=self.reason, detail=self.detail)


def counted(dropped: Iterable[Dropped]) -> str:
    """Such as `3 x no question (first: line 7)`."""
    dropped = list(dropped)
    first = {each.reason: f"{each.id} {each.detail}".strip() for each in reversed(dropped)}
    counts = Counter(each.reason for each in dropped).most_common()
    return ", ".join(f"{n} x {why} (first: {first[why]:.200})" for why, n in counts) or "none"
