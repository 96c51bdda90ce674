"""From a file's bytes to a picture: header first, then no more decoding than the model needs."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import Image, ImageFile, UnidentifiedImageError

from sherlock_infer.errors import InputError
from sherlock_infer.media.picture import (
    MIN_EDGE,
    FilePicture,
    Picture,
    turn_to_upright,
)
from sherlock_infer.media.stripping import bare_jpeg, bare_png

# Pillow's other readers include rarely audited ones, and one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_LOOKALIKES = {b"%PDF": "a PDF", b"<svg": "an SVG drawing", b"<html": "a web page"}


@dataclass(frozen=True)
class OpenImage:
    """An image whose header has been read and accepted."""

    image: Image.Image
    data: bytes | None
    """None for a caller's own Pillow image, which must be left alone."""

    @property
    def pixel_count(self) -> int:
        return self.image.width * self.image.height

    def decode(self, max_edge: int) -> Picture:
        image, data = self.image, self.data
        with _as_input_error():
            if data is None:
                return Picture.fitted(image, max_edge)
            with image:
                if picture := _unchanged(image, data, max_edge):
                    return picture
                return Picture.fitted(image, max_edge, data)


def open_image(source: bytes | Image.Image, max_megapixels: float) -> OpenImage:
    limit = int(max_megapixels * 1e6)
    if Image.MAX_IMAGE_PIXELS and limit > 2 * Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = limit  # Only where a user has asked for more than it allows.
    over = f"over the limit of {max_megapixels:g} megapixels (--max-megapixels)."
    with _as_input_error():
        try:
            image = identify(source) if isinstance(source, bytes) else source
        except Image.DecompressionBombError as error:
            raise InputError(f"its header declares a size {over}", code="limit_exceeded") from error
    opened = OpenImage(image, source if isinstance(source, bytes) else None)
    if opened.pixel_count > limit:
        raise InputError(f"{image.width}x{image.height} is {over}", code="limit_exceeded")
    if not opened.pixel_count:
        raise InputError("the image has no pixels.", code="invalid_image")
    return opened


def identify(data: bytes) -> ImageFile.ImageFile:
    if not data:
        raise InputError("the file is empty.", code="invalid_image")
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        if data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS:
            return _open_heif(data)
        start = data[:1024].lower()
        kind = next((name for mark, name in _LOOKALIKES.items() if mark.lower() in start), None)
        raise InputError(
            f"this is {kind + ', ' if kind else ''}not a readable image. "
            "Send JPEG, PNG, GIF, BMP, WebP, TIFF, AVIF or HEIC.",
            code="invalid_image_format",
        ) from None
    image.decodermaxblock = len(data)  # Every block waits for the interpreter lock again.
    return image


def _open_heif(data: bytes) -> ImageFile.ImageFile:
    try:
        from pillow_heif import HeifImageFile
    except ModuleNotFoundError as error:
        raise InputError(
            "HEIC needs the `heif` extra (pillow-heif), which this server does not have. "
            "Install it, or send a JPEG.",
            code="invalid_image_format",
        ) from error
    return HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]


def _unchanged(image: Image.Image, data: bytes, max_edge: int) -> Picture | None:
    """The file less its metadata, if it decodes and a model can take it as it is."""
    if not MIN_EDGE <= min(image.size) <= max(image.size) <= max_edge:
        return None
    size = image.size
    if image.format == "JPEG" and image.mode in ("RGB", "L"):
        if turn_to_upright(image) is None and (bare := bare_jpeg(data)):
            image.draft("L", (1, 1))  # Reads every coded block, at a fraction of the cost.
            image.load()
            return FilePicture(bare, "image/jpeg", size)
    elif image.format == "PNG" and image.mode in ("RGB", "RGBA", "L", "P"):
        image.load()
        if turn_to_upright(image) is None and _is_opaque(image) and (bare := bare_png(data)):
            return FilePicture(bare, "image/png", size)
    return None


def _is_opaque(image: Image.Image) -> bool:
    if image.mode == "RGBA":
        return image.getchannel("A").getextrema() == (255, 255)
    return not image.has_transparency_data


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("there is not enough memory to decode it.") from error
    except Exception as error:  # Decoders raise errors of every type on damaged files.
        raise InputError(
            f"the image is damaged or cut short ({str(error)[:200]}).", code="invalid_image"
        ) from error
