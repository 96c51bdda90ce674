"""The process that reads PDFs, so that a crash, a loop or a bomb in one costs only this process.

It runs as a script and imports nothing of ours. A request is pickled. Replies are lines of JSON,
and a page's line is followed by its RGB pixels.
"""

import contextlib
import ctypes
import faulthandler
import json
import math
import pickle
import re
import signal
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_PIXELS_A_POINT = 2
_LEAST_PIXELS, _MOST_PIXELS = 1_000_000, 16_000_000
_LONGEST_EDGE = 30_000
_MOST_CHARACTERS = 50_000
_UNREADABLE = {"Cc", "Co", "Cn", "Cs"}
_HYPHENS = "\x02\ufffe"
"""PDFium's marks for one at the end of a line."""
_WORD = re.compile(rf"[^\s{_HYPHENS}]+[{_HYPHENS}]?")
_DEFLATED = re.compile(rb"/FlateDecode[^>]{0,200}>>\s*stream\r?\n")
_TRIED_BYTES = 1 << 16

Box = tuple[float, float, float, float]


class Refusal(Exception):
    """Its arguments are the message and the error's code."""


def main(memory_bytes: int, seconds_a_step: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when its parent closes the pipe.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold the user's document.
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))

    @contextlib.contextmanager
    def step() -> Iterator[None]:
        faulthandler.dump_traceback_later(seconds_a_step, exit=True)  # It works inside C code too.
        yield
        faulthandler.cancel_dump_traceback_later()

    while True:
        data, max_megapixels = pickle.load(sys.stdin.buffer)
        try:
            with step():
                document = _open(data)
            _reply({"pages": len(document)})
            for number in pickle.load(sys.stdin.buffer):
                with step():
                    page = _read(document, data, number, max_megapixels)
                _reply(*page)
            document.close()
        except Refusal as refusal:
            _reply({"refusal": refusal.args})
            return


def _reply(head: dict[str, Any], pixels: Any = b"") -> None:
    sys.stdout.buffer.write(json.dumps(head).encode() + b"\n")
    sys.stdout.buffer.write(pixels)
    sys.stdout.buffer.flush()


def _open(data: bytes) -> Any:
    # PDFium would open what is left of a broken download, less some pages.
    if data.rfind(b" obj") > max(map(data.rfind, (b"%%EOF", b"startxref", b"trailer"))):
        raise Refusal("the PDF is damaged: it is cut short.", "invalid_pdf")
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            message = "the PDF is encrypted. Send a copy that opens without a password."
            raise Refusal(message, "encrypted_pdf") from error
        raise Refusal("the PDF is damaged, or has no pages.", "invalid_pdf") from error
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        message = "the PDF is an XFA form, which only Adobe's programs show. Print it to a new PDF."
        raise Refusal(message, "invalid_pdf")
    if document.init_forms():
        raw.FPDF_RemoveFormFieldHighlight(document.formenv)
    return document


def _read(
    document: Any, data: bytes, number: int, max_megapixels: float
) -> tuple[dict[str, Any], Any]:
    try:
        page = document[number - 1]
        _check_sizes(page, number, max_megapixels)
        width, height = page.get_size()
        pixels = min(max(width * height * _PIXELS_A_POINT**2, _LEAST_PIXELS), _MOST_PIXELS)
        scale = min(math.sqrt(pixels / (width * height)), _LONGEST_EDGE / max(width, height))
        bitmap = page.render(scale - 1e-9, rev_byteorder=True)  # It rounds the size up.
        if not bytes(bitmap.buffer).strip(b"\xff"):
            _check_blank(page, data)
        # Flattening makes the text of filled fields and of notes a part of the page's own.
        if (
            raw.FPDFPage_GetAnnotCount(page)
            and raw.FPDFPage_Flatten(page, 0) == raw.FLATTEN_SUCCESS
        ):
            page.close()
            page = document[number - 1]
        size = bitmap.width, bitmap.height
        lines = [(text, _in_pixels(box, page, size)) for text, box in _lines(page.get_textpage())]
        page.close()
    except (pdfium.PdfiumError, zlib.error, ZeroDivisionError) as error:
        raise Refusal(f"page {number} of the PDF is damaged.", "invalid_pdf") from error
    return {"size": size, "lines": lines}, bitmap.buffer


def _check_sizes(page: Any, number: int, max_megapixels: float) -> None:
    """PDFium leaves out an image that it has no memory for, and says nothing."""
    images = [each.get_px_size() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    for what, (width, height) in [
        ("is", page.get_size()),
        *(("has an image of", x) for x in images),
    ]:
        if width * height > max_megapixels * 1e6:
            raise Refusal(
                f"page {number} {what} {width:.0f}x{height:.0f}, over the limit of "
                f"{max_megapixels:g} megapixels (--max-megapixels).",
                "limit_exceeded",
            )


def _check_blank(page: Any, data: bytes) -> None:
    """PDFium draws a page that it cannot decode as a blank one. This raises the cause."""
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        image.get_bitmap()
    is_encrypted = raw.FPDF_GetSecurityHandlerRevision(page.pdf) >= 0
    if not (raw.FPDFPage_CountObjects(page) or is_encrypted):
        for found in _DEFLATED.finditer(data):
            # Some writers leave the checksum out or get it wrong, so it is not read.
            start = data[found.end() + 2 : found.end() + _TRIED_BYTES].partition(b"endstream")[0]
            zlib.decompressobj(-zlib.MAX_WBITS).decompress(start.rstrip(b"\r\n"), _TRIED_BYTES)


def _lines(text: Any) -> Iterator[tuple[str, Box]]:
    """Words that stand close together, as OCR would group them: a table's cells stay apart."""
    words: list[str] = []
    line: Box = (0, 0, 0, 0)
    for word, first, last in _words(text):
        start = text.get_charbox(first, loose=True)
        box, letter = _union(start, text.get_charbox(last, loose=True)), _sides(start)
        gap = max(line[0] - box[2], box[0] - line[2], line[1] - box[3], box[1] - line[3])
        thickens = min(_sides(_union(line, box))) > 1.5 * max(*letter, min(_sides(line)))
        if words and (gap > 0.8 * max(letter) or thickens):
            yield " ".join(words), line
            words = []
        line = _union(line, box) if words else box
        words.append(word)
    if words:
        yield " ".join(words), line


def _words(text: Any) -> Iterator[tuple[str, int, int]]:
    """Each with the index of its first and last character. Unreadable ones are left out."""
    handle, count = text.raw, min(text.count_chars(), _MOST_CHARACTERS)
    codes = [min(raw.FPDFText_GetUnicode(handle, at), sys.maxunicode) for at in range(count)]
    for found in _WORD.finditer("".join(map(chr, codes))):
        word, first, last = found[0], found.start(), found.end() - 1
        if word[-1] in _HYPHENS and raw.FPDFText_IsHyphen(handle, last) == 1:
            word = word[:-1] + "-"
        is_garbled = "\ufffd" in word or not (
            word.isprintable() or _UNREADABLE.isdisjoint(map(unicodedata.category, word))
        )
        if not is_garbled and raw.FPDFText_HasUnicodeMapError(handle, first) != 1:
            yield word, first, last


def _union(one: Box, other: Box) -> Box:
    return (
        min(one[0], other[0]),
        min(one[1], other[1]),
        max(one[2], other[2]),
        max(one[3], other[3]),
    )


def _sides(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _in_pixels(box: Box, page: Any, size: tuple[int, int]) -> list[int]:
    """PDFium allows for the page's rotation and its crop box."""
    corners = []
    for point in (box[:2], box[2:]):
        x, y = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, *size, 0, *point, x, y)
        corners.append((min(max(x.value, 0), size[0]), min(max(y.value, 0), size[1])))
    (left, right), (top, bottom) = map(sorted, zip(*corners, strict=True))
    return [left, top, right, bottom]


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        main(int(sys.argv[1]), float(sys.argv[2]))
