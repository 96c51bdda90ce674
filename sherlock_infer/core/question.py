"""What a user asks, and what a model is shown."""

from dataclasses import dataclass
from typing import Literal

from sherlock_infer.media.picture import Picture

Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True)
class Turn:
    """One chat message. Images precede the text, so that every round shares their prefix."""

    role: Role
    text: str
    images: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Question:
    """The last user turn, what came before it, and perhaps an existing response to correct."""

    text: str
    images: tuple[Picture, ...] = ()
    history: tuple[Turn, ...] = ()
    draft: str | None = None

    @property
    def all_images(self) -> tuple[Picture, ...]:
        return (*(image for turn in self.history for image in turn.images), *self.images)


@dataclass(frozen=True)
class Prompt:
    """Turns that are safe to send to a model: build them with `profiles.prompts`."""

    turns: tuple[Turn, ...]
    prefill: str = ""
    """The start of the assistant's reply. The engine returns only what follows it."""
    guess: str = ""
    """Text that the reply will probably copy. It may speed an engine up; it changes nothing."""

    @property
    def images(self) -> tuple[Picture, ...]:
        return tuple(image for turn in self.turns for image in turn.images)
