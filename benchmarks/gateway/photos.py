"""Generated images that compress as photographs do: detail at every scale, and sensor noise."""

import io
import random
from functools import cache

from PIL import Image

from sherlock_infer.media.picture import data_url

_FIELD = (2400, 1800)
_OPTIONS: dict[str, dict[str, int]] = {"JPEG": {"quality": 92}, "PNG": {}}


def photos(kind: str, size_bytes: int, count: int) -> list[str]:
    """Data URLs of files of about this size, no two with the same pixels."""
    sample = len(_saved(_field().crop((0, 0, 800, 600)), kind))
    width = round(800 * (size_bytes / sample) ** 0.5)
    boxes = [(at, at, at + width, at + width * 3 // 4) for at in range(count)]
    return [data_url(f"image/{kind.lower()}", _saved(_field().crop(box), kind)) for box in boxes]


def phone_photo(width: int) -> str:
    pixels = Image.new("RGB", (width, width * 3 // 4))
    for left in range(0, pixels.width, _FIELD[0]):
        for top in range(0, pixels.height, _FIELD[1]):
            pixels.paste(_field(), (left, top))
    return data_url("image/jpeg", _saved(pixels, "JPEG"))


@cache
def _field() -> Image.Image:
    chance = random.Random(0)
    field = Image.new("RGB", _FIELD, "grey")
    for grain, share in ((300, 0.9), (60, 0.35), (12, 0.2), (3, 0.12), (1, 0.06)):
        mode, size = "RGB" if grain > 3 else "L", (_FIELD[0] // grain, _FIELD[1] // grain)
        noise = Image.frombytes(mode, size, chance.randbytes(size[0] * size[1] * len(mode)))
        field = Image.blend(field, noise.resize(_FIELD).convert("RGB"), share)
    return field


def _saved(pixels: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    pixels.save(file, kind, **_OPTIONS[kind])
    return file.getvalue()
