"""The picture that a model sees: upright, opaque, bounded, in 8-bit RGB."""

import hashlib
import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import pybase64
from PIL import ExifTags, Image

from sherlock_infer.core.trace import Region
from sherlock_infer.media.png import encode_png
from sherlock_infer.media.tones import flatten, has_deep_colour, to_eight_bits

MIN_EDGE = 32
"""Qwen's processors refuse smaller images, so those are padded."""

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = {_TO_UPRIGHT[orientation] for orientation in (5, 6, 7, 8)}

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    """Where a page, or a piece of a very long image, comes from."""

    file: int
    page: int | None
    size: tuple[int, int]
    """Of the whole page or image."""
    box: tuple[int, int, int, int]


class Picture:
    """RGB pixels that this process has decoded. Two pictures are equal when their digests are.

    Each property is worked out once, on first use, which can take long: ask from a thread.
    """

    place: Place | None = None
    """None for an image that is whole. Only the others may be asked about separately."""
    printed: tuple[Region, ...] | None = None
    """A PDF's own text, if it saves reading the pixels."""
    _source: bytes | Image.Image | None = None

    def __init__(self, pixels: Image.Image) -> None:
        self._remember(pixels.size, pixels=pixels)

    @staticmethod
    def fitted(image: Image.Image, max_edge: int, data: bytes | None = None) -> "Picture":
        """Make any Pillow image into what a model should see. `data` is the file that it was
        opened from. Without that it is a caller's own, which is left alone."""
        size, is_deep = image.size, has_deep_colour(image, data)
        if not (data and image.draft(None, shrunk_size(size, max_edge))):
            image.load()  # A TIFF turns itself upright as it loads.
            size = image.size
        turn = turn_to_upright(image)
        pixels = flatten(_shrink(to_eight_bits(image, is_deep), max_edge))
        pixels = _pad(pixels if turn is None else pixels.transpose(turn))
        pixels.info = {}
        picture = Picture(pixels)
        upright = (size[1], size[0]) if turn in _SIDEWAYS else size
        picture.stands_for(upright, (data or image) if max(size) > max_edge else None)
        return picture

    def stands_for(self, size: tuple[int, int], source: bytes | Image.Image | None) -> None:
        """The original that it was shrunk or padded from."""
        self.size, self._source = size, source

    def original(self, max_edge: int) -> Image.Image:
        """The upright pixels from before it was shrunk, decoded again, up to `max_edge`."""
        if self._source is None:
            return self.pixels
        if isinstance(self._source, Image.Image):
            return Picture.fitted(self._source, max_edge).pixels
        from sherlock_infer.media.decoding import identify

        with identify(self._source) as image:
            return Picture.fitted(image, max_edge, self._source).pixels

    @property
    def original_digest(self) -> str:
        def of_source() -> str:
            if isinstance(self._source, Image.Image):
                return hashlib.sha256(self.digest.encode() + self._source.tobytes()).hexdigest()
            return hashlib.sha256(self._source).hexdigest() if self._source else self.digest

        return self._once("original_digest", of_source)

    @property
    def pixels(self) -> Image.Image:
        return cast(Image.Image, self._known["pixels"])

    @property
    def digest(self) -> str:
        def of_pixels() -> str:
            shape = f"{self.pixels.width}x{self.pixels.height}:".encode()
            return hashlib.sha256(shape + self.pixels.tobytes()).hexdigest()

        return self._once("digest", of_pixels)

    @property
    def reencoded_url(self) -> str:
        """A lossless data URL that holds none of the sender's bytes."""
        return self._once("reencoded_url", lambda: data_url("image/png", encode_png(self.pixels)))

    @property
    def url(self) -> str:
        """The cheapest data URL of these pixels."""
        return self.reencoded_url

    @property
    def memory_bytes(self) -> int:
        """About the most that it holds: four bytes a pixel, as much for its URL, and its file."""
        kept = len(self._source) if isinstance(self._source, bytes) else 0
        return 8 * self.pixels.width * self.pixels.height + kept

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Picture) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def _remember(self, size: tuple[int, int], **known: Any) -> None:
        self.size = size
        """Of the upright original."""
        self.seen = size
        self._known = known
        self._lock = threading.RLock()

    def _once(self, name: str, make: Callable[[], T]) -> T:
        # Python 3.11's cached_property shares one lock between all pictures.
        if name not in self._known:
            with self._lock:
                if name not in self._known:
                    self._known[name] = make()
        return cast(T, self._known[name])


class FilePicture(Picture):
    """A file that decoded cleanly and needed no change, so it is sent on without re-encoding."""

    def __init__(self, data: bytes, mime: str, size: tuple[int, int]) -> None:
        self._data = data
        self._remember(size, digest=hashlib.sha256(data).hexdigest(), url=data_url(mime, data))

    @property
    def pixels(self) -> Image.Image:
        return self._once("pixels", lambda: Image.open(io.BytesIO(self._data)).convert("RGB"))

    @property
    def url(self) -> str:
        return cast(str, self._known["url"])

    @property
    def memory_bytes(self) -> int:
        kept = len(self._source) if isinstance(self._source, bytes) else 0
        return 4 * self.seen[0] * self.seen[1] + len(self._data) + len(self.url) + kept


def data_url(mime: str, data: bytes) -> str:
    return f"data:{mime};base64,{pybase64.b64encode_as_string(data)}"


def turn_to_upright(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # Viewers show a photo whose EXIF is damaged.
        return None


def shrunk_size(size: tuple[int, int], max_edge: int) -> tuple[int, int]:
    scale = min(1, max_edge / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _shrink(image: Image.Image, max_edge: int) -> Image.Image:
    size = shrunk_size(image.size, max_edge)
    if size == image.size:
        return image
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


def _pad(image: Image.Image) -> Image.Image:
    if min(image.size) >= MIN_EDGE:
        return image
    canvas = Image.new("RGB", (max(image.width, MIN_EDGE), max(image.height, MIN_EDGE)), "white")
    canvas.paste(image)
    return canvas
