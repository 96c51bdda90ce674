"""Images that any vision model can read, and that none can guess."""

import re
import secrets
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from sherlock_infer.media.picture import Picture

QUESTION = "What number is written in this image?"
_SIZE = (512, 256)  # Wide, which takes a tiling model fewer tiles than a square does.


@dataclass(frozen=True)
class Probe:
    number: str
    image: str

    def is_in(self, answer: str) -> bool:
        return self.number in re.findall(r"\d+", answer)


def draw(number: int) -> Probe:
    image = Image.new("RGB", _SIZE, "white")
    centre, font = (_SIZE[0] / 2, _SIZE[1] / 2), ImageFont.load_default(170)
    ImageDraw.Draw(image).text(centre, str(number), "black", font, anchor="mm")
    # A speck that no cache has seen, so that a second run tests and times the same work.
    image.putpixel((0, 0), tuple(secrets.token_bytes(3)))
    return Probe(str(number), Picture(image).url)
