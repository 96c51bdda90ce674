"""Copies a file's coded pixels and leaves out its metadata and whatever follows its end.

Each function returns None for a file that is laid out in an unusual way: re-encode that one.
"""

import re

_MAX_JPEG_SEGMENTS = 256
_JPEG_TABLES_AND_FRAMES = (0xDB, 0xC4, 0xDD, 0xC0, 0xC1, 0xC2)
_JPEG_METADATA = (*range(0xE0, 0xF0), 0xFE)
_JPEG_COLOUR_HINTS = ((0xE0, b"JFIF\0", 16), (0xEE, b"Adobe", 14))
_JPEG_SCAN = 0xDA
_JPEG_END = b"\xff\xd9"
_JPEG_END_OR_METADATA = re.compile(rb"\xff[\xd9\xe0-\xef\xfe]")

_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")


def bare_jpeg(data: bytes) -> bytes | None:
    kept, at = [data[:2]], 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        if at + 4 > len(data) or data[at] != 0xFF:
            return None
        marker, length = data[at + 1], int.from_bytes(data[at + 2 : at + 4])
        if marker == _JPEG_SCAN:
            end = _JPEG_END_OR_METADATA.search(data, at)
            if end is None or end[0] != _JPEG_END:
                return None
            return b"".join([*kept, memoryview(data)[at : end.end()]])
        segment = data[at : at + 2 + length]
        if marker in _JPEG_TABLES_AND_FRAMES:
            kept.append(segment)
        elif marker not in _JPEG_METADATA:
            return None
        for hint_marker, name, usual_length in _JPEG_COLOUR_HINTS:
            if marker == hint_marker and segment[4:9] == name:  # These say how to read colours.
                if length != usual_length:
                    return None
                kept.append(segment)
        at += 2 + length
    return None


def bare_png(data: bytes) -> bytes | None:
    view = memoryview(data)
    kept, at = [view[:8]], 8
    while at + 12 <= len(data):
        end = at + 12 + int.from_bytes(view[at : at + 4])
        kind = data[at + 4 : at + 8]
        if kind in _PNG_PIXEL_CHUNKS:
            kept.append(view[at:end])
        if kind == b"IEND":
            return b"".join(kept) if end == at + 12 else None
        if kind == b"acTL":  # An animation.
            return None
        at = end
    return None
