"""How a worse response is made: cut a good one, and continue it on a noisy image."""

import hashlib
import re

import numpy as np
from PIL import Image

from sherlock_infer.answers import sections
from sherlock_infer.media.picture import Picture

CUTS = 4

_TAGS = [f"<{slash}{name.upper()}>" for name in sections.NAMES for slash in ("", "/")]
_TAG = re.compile("|".join(_TAGS))
# Line breaks stay with the prefix and spaces go with the suffix, as tokenizers group them.
_SENTENCE_END = re.compile(r"\n+|[\u3002\uff01\uff1f]\n*|(?<!^\d)[.!?](?:\n+|(?= ))", re.MULTILINE)


def is_well_formed(response: str) -> bool:
    """Whether it is the four sections, in order, each closed and none empty."""
    around = _TAG.split(response)
    return (
        _TAG.findall(response) == _TAGS
        and all(body.strip() for body in around[1::2])
        and not (around[0] + around[-1]).strip()
    )


def cut_response(response: str, cut: int) -> tuple[str, str]:
    """Split a well-formed response into a prefix and a suffix that join to it exactly."""
    if cut == CUTS:
        start, end = sections.section_spans(response)["reasoning"]
        boundaries = [found.end() for found in _SENTENCE_END.finditer(response, start, end)]
        opening = len(response[:start].rstrip(" "))  # For reasoning of a single sentence.
        at = min(boundaries or [opening], key=lambda place: abs(place - (start + end) / 2))
    elif cut > 1:
        at = len(response[: response.index(f"<{sections.NAMES[cut - 1].upper()}>")].rstrip(" "))
    else:
        at = 0
    return response[:at], response[at:]


def with_noise(picture: Picture, strength: float, random: np.random.Generator) -> Picture:
    pixels = np.asarray(picture.pixels, dtype=np.float32)
    noisy = np.clip(pixels + random.normal(0, 255 * strength, pixels.shape), 0, 255)
    return Picture(Image.fromarray(noisy.round().astype(np.uint8)))


def seeded(*names: object) -> np.random.Generator:
    """Draws that depend on these names alone, and not on the order in which work is done."""
    return np.random.default_rng(list(hashlib.sha256(ascii(names).encode()).digest()))
