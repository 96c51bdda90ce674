"""How large a model sees an image or a page, and where a very long one is cut into pieces."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from PIL import Image

from sherlock_infer.core.trace import Region
from sherlock_infer.media.picture import MIN_EDGE, FilePicture, Picture, Place
from sherlock_infer.media.png import encode_png

_VERY_LONG = 7
"""Times as long as wide."""
_LEGIBLE_SCALE = 0.5
_MOST_PIECES = 16
_SLACK = 0.1
"""The share of a piece by which a cut may move, to fall between two lines."""
_LARGEST_PNG = 1 << 20


@dataclass(frozen=True)
class Page:
    image: Image.Image
    """Upright and in RGB."""
    number: int | None = None
    printed: tuple[Region, ...] | None = None


@dataclass(frozen=True)
class Fit:
    max_edge: int
    stretches: bool = False
    """The model takes a longer edge on an image that has no more pixels for it."""
    cuts: bool = False

    def edge(self, size: tuple[int, int]) -> int:
        """An image over twice as long as wide keeps the area of one that is just that long."""
        stretch = math.sqrt(max(size) / min(size) / 2) if self.stretches else 1
        return round(self.max_edge * min(max(stretch, 1), 2))

    def must_cut(self, size: tuple[int, int]) -> bool:
        is_illegible = self.edge(size) < _LEGIBLE_SCALE * max(size)
        return self.cuts and is_illegible and max(size) > _VERY_LONG * min(size)

    def pictures(self, page: Page, file: int) -> Iterator[Picture]:
        image = page.image
        if self.must_cut(image.size):
            boxes = self._pieces(image)
            longest = max(max(right - left, bottom - top) for left, top, right, bottom in boxes)
            scale = min(1, self.max_edge / longest)
        else:
            boxes, scale = [(0, 0, *image.size)], self.edge(image.size) / max(image.size)
        for box in boxes:
            piece = image.crop(box) if len(boxes) > 1 else image
            picture = _packed(piece, round(max(piece.size) * scale), page.printed is None)
            picture.place = Place(file, page.number, image.size, box)
            if page.printed is not None:
                picture.printed = tuple(_within(box, page.printed))
            yield picture

    def _pieces(self, image: Image.Image) -> list[tuple[int, int, int, int]]:
        import numpy as np

        length, is_tall = max(image.size), image.height > image.width
        count = min(math.ceil(length / max(2 * min(image.size), self.max_edge)), _MOST_PIECES)
        grey = np.asarray(image.convert("L"))
        rows, slack = grey if is_tall else grey.T, round(_SLACK * length / count)
        cuts = [0]
        for even in (length * step // count for step in range(1, count)):
            near = rows[even - slack : even + slack + 1].astype(np.int16)
            busyness = np.abs(np.diff(near, axis=1)).sum(axis=1) + np.abs(np.r_[-slack : slack + 1])
            cuts.append(even - slack + int(busyness.argmin()))
        return [
            (0, start, image.width, end) if is_tall else (start, 0, end, image.height)
            for start, end in pairwise([*cuts, length])
        ]


def _within(box: tuple[int, int, int, int], lines: tuple[Region, ...]) -> Iterator[Region]:
    """The lines whose middle is in the box, measured from its corner."""
    x, y, end_x, end_y = box
    for line in lines:
        left, top, right, bottom = line.box
        if 2 * x <= left + right < 2 * end_x and 2 * y <= top + bottom < 2 * end_y:
            yield line.model_copy(update={"box": (left - x, top - y, right - x, bottom - y)})


def _packed(image: Image.Image, edge: int, needs_ocr: bool) -> Picture:
    """Kept as a file: a hundred pages of pixels would take a gigabyte."""
    is_shrunk = max(image.size) > edge
    is_ready = not is_shrunk and min(image.size) >= MIN_EDGE
    pixels = image if is_ready else Picture.fitted(image, edge).pixels
    picture = FilePicture(*_encoded(pixels), pixels.size)
    picture.stands_for(image.size, _encoded(image)[0] if is_shrunk and needs_ocr else None)
    return picture


def _encoded(image: Image.Image) -> tuple[bytes, str]:
    red, green, blue = (image.tobytes("raw", band) for band in "RGB")
    if red == green == blue:  # As most pages are, and a third of the work.
        image = Image.frombuffer("L", image.size, red)
    if len(png := encode_png(image)) <= _LARGEST_PNG:
        return png, "image/png"
    image.save(file := io.BytesIO(), "JPEG", quality=92)  # A scan or a photo.
    return file.getvalue(), "image/jpeg"
