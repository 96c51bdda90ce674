"""From a file's bytes to a picture: header first, then no more decoding than the model needs."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from PIL import Image, ImageFile, TiffImagePlugin

from sherlock_infer.errors import InputError
from sherlock_infer.media.fitting import Page
from sherlock_infer.media.picture import (
    MIN_EDGE,
    FilePicture,
    Picture,
    turn_to_upright,
)
from sherlock_infer.media.stripping import bare_jpeg, bare_png
from sherlock_infer.media.tones import has_deep_colour

# Pillow's other readers include rarely audited ones, and one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_LOOKALIKES = {
    b"%PDF": "a PDF",
    b"<svg": "an SVG drawing",
    b"<html": "a web page",
    b"PK\3\4": "an archive or an Office file",
}
_MOST_TIFF_PAGES = 2000
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101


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

    @property
    def is_paged(self) -> bool:
        """A caller who has moved to a later frame means that one."""
        image = self.image
        return image.format == "TIFF" and getattr(image, "is_animated", False) and not image.tell()

    def whole(self, number: int | None = None) -> Page:
        """At full size. A fax's pixels, which are taller than wide, are made square."""
        with _as_input_error():
            image = self.image
            picture = Picture.fitted(image, max(image.size), self.data)
            is_padded = picture.seen != picture.size
            pixels = picture.pixels.crop((0, 0, *picture.size)) if is_padded else picture.pixels
            across, down = image.info.get("dpi", (1, 1))
            if image.format == "TIFF" and 0 < 1.5 * down < across < 3 * down:
                pixels = pixels.resize((pixels.width, round(pixels.height * across / down)))
            return Page(pixels, number)

    def pages(
        self, choose: Callable[[int], Sequence[int]], max_megapixels: float
    ) -> Iterator[Page]:
        """Of a TIFF. `choose` is given the number of pages, and returns those to read."""
        with _as_input_error():
            frames = list(self._page_frames())
            for number in choose(len(frames)):
                self.image.seek(frames[number - 1])
                _check_size(self.image, max_megapixels)
                yield self.whole(number)
            self.image.seek(0)

    def _page_frames(self) -> Iterator[int]:
        for frame in range(_MOST_TIFF_PAGES + 1):
            try:
                self.image.seek(frame)
            except EOFError:
                return
            if not frame or not self.image.getexif().get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                yield frame
        raise InputError(f"the TIFF has over {_MOST_TIFF_PAGES} pages.", code="limit_exceeded")


class _Tiff(TiffImagePlugin.TiffImageFile):
    def load_prepare(self) -> None:
        """Pillow would warn of a size that has already been checked."""
        if self._im is None:
            self.im = Image.new(self.mode, self._tile_size, None).im
        super().load_prepare()


def open_image(source: bytes | Image.Image, max_megapixels: float) -> OpenImage:
    with _as_input_error():
        try:
            image = identify(source) if isinstance(source, bytes) else source
        except Image.DecompressionBombError as error:
            raise _oversized("the size in its header", max_megapixels) from error
    _check_size(image, max_megapixels)
    return OpenImage(image, source if isinstance(source, bytes) else None)


def identify(data: bytes) -> ImageFile.ImageFile:
    """`Image.open`, less its warning about size, which only a global setting would silence."""
    if not data:
        raise InputError("the file is empty.", code="invalid_image")
    Image.init()
    for name in _FORMATS:
        read, accepts = Image.OPEN[name]
        with suppress(SyntaxError, IndexError, TypeError, struct.error):
            if accepts and accepts(data[:16]) is True:
                image = (_Tiff if name == "TIFF" else read)(io.BytesIO(data), "")
                image.decodermaxblock = len(data)  # Every block waits for the interpreter lock.
                return image
    if data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS:
        return _open_heif(data)
    start = data[:1024].lower()
    kind = next((name for mark, name in _LOOKALIKES.items() if mark.lower() in start), None)
    raise InputError(
        f"this is {kind + ', ' if kind else ''}not a readable image. "
        "Send JPEG, PNG, GIF, BMP, WebP, TIFF, AVIF, HEIC or PDF.",
        code="invalid_image_format",
    )


def _check_size(image: Image.Image, max_megapixels: float) -> None:
    if image.width * image.height > max_megapixels * 1e6:
        raise _oversized(f"{image.width}x{image.height}", max_megapixels)
    if not image.width * image.height:
        raise InputError("the image has no pixels.", code="invalid_image")


def _oversized(what: str, max_megapixels: float) -> InputError:
    return InputError(
        f"{what} is over the limit of {max_megapixels:g} megapixels (--max-megapixels).",
        code="limit_exceeded",
    )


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
        is_plain = turn_to_upright(image) is None and not has_deep_colour(image, data)
        if is_plain and _is_opaque(image) and (bare := bare_png(data)):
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
