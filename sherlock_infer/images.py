"""From a file's bytes to an upright, opaque, bounded RGB picture."""

import hashlib
import io
from functools import cached_property
from typing import Self

import pybase64
from PIL import Image, ImageOps

MIN_EDGE = 32
"""Qwen's processors refuse smaller images, so those are padded."""


class Picture:
    """Pixels that this process has decoded. Two pictures are equal when their digests are."""

    def __init__(self, pixels: Image.Image) -> None:
        self.pixels = pixels

    @classmethod
    def fitted(cls, pixels: Image.Image, max_edge: int) -> Self:
        """Make any Pillow image into what a model should see. The argument is left alone."""
        pixels = _shrink(_to_eight_bits(pixels), max_edge)
        return cls(_pad(_flatten(ImageOps.exif_transpose(pixels))))

    @cached_property
    def digest(self) -> str:
        shape = f"{self.pixels.width}x{self.pixels.height}:".encode()
        return hashlib.sha256(shape + self.pixels.tobytes()).hexdigest()

    @cached_property
    def reencoded_url(self) -> str:
        """A lossless data URL that holds none of the sender's bytes."""
        file = io.BytesIO()
        self.pixels.save(file, "PNG", compress_level=1, icc_profile=None)
        return data_url("image/png", file.getvalue())

    @property
    def url(self) -> str:
        """The cheapest data URL of these pixels."""
        return self.reencoded_url

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Picture) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def data_url(mime: str, data: bytes) -> str:
    return f"data:{mime};base64,{pybase64.b64encode_as_string(data)}"


def _to_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # A plain convert would clip 16-bit grey to white.
        return image.convert("I").point(lambda value: value / 257 + 0.5).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _shrink(image: Image.Image, max_edge: int) -> Image.Image:
    scale = max_edge / max(image.size)
    if scale >= 1:
        return image
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert("RGB")


def _pad(image: Image.Image) -> Image.Image:
    if min(image.size) >= MIN_EDGE:
        return image
    canvas = Image.new("RGB", (max(image.width, MIN_EDGE), max(image.height, MIN_EDGE)), "white")
    canvas.paste(image)
    return canvas
