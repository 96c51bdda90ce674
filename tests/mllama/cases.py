"""Conversations that between them reach every branch of Mllama's masks."""

import random

from PIL import Image

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.media.picture import Picture

TOKENS = 24
_TILE = 28


def noise(seed, across, down):
    """Whole tiles, so that no library's resizing comes into it."""
    size = (across * _TILE, down * _TILE)
    return Picture(
        Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1]))
    )


def ask(text, *images, after=()):
    return Prompt((*after, Turn("user", text, images)))


_CHAT = (Turn("user", "Let me tell you of my day. " * 8), Turn("assistant", "Go on."))
_FIRST_IMAGE = (Turn("user", "Here is one.", (noise(5, 1, 1),)), Turn("assistant", "I see it."))
CASES = {
    "text": ask("Name a river, and say where it rises and into which sea it flows."),
    "one tile": ask("What is this?", noise(1, 1, 1)),
    "four tiles": ask("And what is this one?", noise(2, 2, 2)),
    "short text": ask("Hello"),
    "late image": ask("Describe it.", noise(3, 2, 1), after=_CHAT),
    "two turns with images": ask("And this?", noise(4, 1, 2), after=_FIRST_IMAGE),
    "two images together": ask("Compare them.", noise(6, 1, 1), noise(7, 3, 1)),
}


def encoded_images(prompt):
    return [image.url.partition(",")[2] for image in prompt.images]
