"""Images of our own, saved in the ways that cameras and editors save them."""

import base64
import io
import struct
import zlib

from PIL import Image, ImageChops, ImageStat


def quadrants(size=(120, 80)):
    """No turn or flip of it looks like another."""
    image = Image.new("RGB", (2, 2))
    image.putdata([(220, 30, 30), (30, 180, 30), (30, 30, 220), (240, 240, 240)])
    return image.resize(size, Image.Resampling.NEAREST)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def as_url(data, mime="image/png"):
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def bytes_of(url):
    return base64.b64decode(url.partition(",")[2])


def distance(first, second):
    """Mean difference of a channel, out of 255."""
    assert first.size == second.size
    return max(ImageStat.Stat(ImageChops.difference(first, second)).mean)


def png_declaring(width, height):
    data = saved(Image.new("RGB", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
