"""Writes a PNG several times as fast as Pillow, which tries every filter on every row."""

import struct

from isal import isal_zlib
from PIL import Image, ImageChops

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DIFFERENCE_FROM_ROW_ABOVE = b"\x02"


def encode_png(image: Image.Image) -> bytes:
    """Of an image in RGB or L."""
    (width, height), is_grey = image.size, image.mode == "L"
    above, step = image.crop((0, -1, width, height - 1)), width if is_grey else 3 * width
    differences = memoryview(ImageChops.subtract_modulo(image, above).tobytes())
    rows = [differences[at : at + step] for at in range(0, len(differences), step)]
    pixels = isal_zlib.compress(_DIFFERENCE_FROM_ROW_ABOVE.join([b"", *rows]), 1)
    header = struct.pack(">IIBBBBB", width, height, 8, 0 if is_grey else 2, 0, 0, 0)
    return b"".join([_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", pixels), _chunk(b"IEND")])


def _chunk(kind: bytes, data: bytes = b"") -> bytes:
    body = kind + data
    return len(data).to_bytes(4) + body + isal_zlib.crc32(body).to_bytes(4)
