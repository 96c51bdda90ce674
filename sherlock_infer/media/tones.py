"""Keeps what an image shows visible, whatever its depth and whatever lay behind it."""

from typing import cast

from PIL import ExifTags, Image, ImageChops

_WHITES = (255, 1023, 4095, 16383, 65535)
"""Cameras and scanners keep 8 to 14 bits in a 16-bit file, and do not say how many."""
_DIM_WHITES = (3, 15, 63)
"""The same, in the upper byte, which is all that Pillow keeps of a colour."""
_LIGHT, _DARK = 208, 72
_SOME = 0.1


def has_deep_colour(image: Image.Image, data: bytes | None) -> bool:
    if data is None or image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return image.getexif().get(ExifTags.Base.BitsPerSample, ()) in ((16,) * 3, (16,) * 4)
    return image.format == "PNG" and data[24] == 16


def to_eight_bits(image: Image.Image, was_deep_colour: bool) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # A plain convert would clip deep grey to white.
        deep = image.convert("I") if image.mode.startswith("I;") else image
        peak = cast(float, deep.getextrema()[1])
        white = next((usual for usual in (1, *_WHITES) if peak <= usual), peak)
        return deep.point(lambda value: value * (255 / white) + 0.5).convert("L")
    if was_deep_colour:
        peak = max(cast(int, band.getextrema()[1]) for band in image.split()[:3])
        if white := next((usual for usual in _DIM_WHITES if peak <= usual), 0):
            image = image.point(lambda value: min(255, value * 255 // white))
    if image.has_transparency_data:
        return image if image.mode == "RGBA" else image.convert("RGBA")
    return image if image.mode in ("RGB", "L") else image.convert("RGB")


def flatten(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image)
    return image.convert("RGB")


def _backdrop(image: Image.Image) -> str:
    """White, unless something light borders on the transparent part and would vanish in it."""
    solid = image.getchannel("A").point(lambda alpha: 255 * (alpha > 32))
    rim = ImageChops.subtract(solid, ImageChops.offset(solid, 2))
    tones = image.convert("L").histogram(rim)
    if sum(tones[_LIGHT:]) <= _SOME * sum(tones):
        return "white"
    return "black" if sum(tones[:_DARK]) <= _SOME * sum(tones) else "grey"
