"""PDFs and TIFFs of our own, written out object by object so that any of them can be spoiled."""

import zlib
from dataclasses import dataclass

from PIL import Image, ImageDraw

from tests.media.pictures import saved

FONT = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica%b>>"


@dataclass
class Sheet:
    lines: tuple[str, ...] = ()
    """In 14 points, 72 from the left and 24 apart, from 72 under the top. A tab skips 200."""
    scan: Image.Image | None = None
    keys: bytes = b""
    """More of the page's dictionary."""
    before: bytes = b""
    """Operators before the text."""
    size: tuple[int, int] = (612, 792)


def stream(data, keys=b""):
    packed = zlib.compress(data, 1)
    return b"<</Filter/FlateDecode/Length %d%b>>stream\n%b\nendstream" % (len(packed), keys, packed)


def pdf(*sheets, font=b"", catalog=b"", trailer=b"", extra=()):
    """Each sheet is a `Sheet`, or its text. The `extra` objects are numbered from 4."""
    objects, kids = [b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog, b"", FONT % font, *extra], []
    for sheet in sheets:
        sheet = Sheet(tuple(sheet.splitlines())) if isinstance(sheet, str) else sheet
        content, resources = b"", b"/Font<</F 3 0 R>>"
        if sheet.scan:
            keys = b"/Subtype/Image/Width %d/Height %d" % sheet.scan.size
            keys += b"/ColorSpace/DeviceGray/BitsPerComponent 8"
            objects.append(stream(sheet.scan.convert("L").tobytes(), keys))
            resources += b"/XObject<</I %d 0 R>>" % len(objects)
            content = b"q %d 0 0 %d 0 0 cm /I Do Q " % sheet.size
        content += sheet.before
        for row, line in enumerate(sheet.lines):
            for column, cell in enumerate(line.split("\t")):
                at = 72 + 200 * column, sheet.size[1] - 72 - 24 * row
                content += b" BT /F 14 Tf %d %d Td (%b) Tj ET" % (*at, cell.encode("latin-1"))
        objects.append(stream(content))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Contents %d 0 R/Resources<<%b>>%b>>"
            % (*sheet.size, len(objects), resources, sheet.keys)
        )
        kids.append(b"%d 0 R" % len(objects))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(kids), b" ".join(kids))
    data, table = bytearray(b"%PDF-1.7\n"), b"0000000000 65535 f \n"
    for number, body in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    count = len(objects) + 1
    end = b"xref\n0 %d\n%btrailer<</Size %d/Root 1 0 R%b>>\n" % (count, table, count, trailer)
    return bytes(data) + end + b"startxref\n%d\n%%%%EOF\n" % len(data)


def scan(*lines, size=(1224, 1584)):
    """A picture of what a `Sheet` with these lines shows."""
    image = Image.new("RGB", size, "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((144, 144 + 48 * row), line, "black", font_size=26, anchor="ls")
    return image


def tiff(first, *others, **options):
    return saved(first, "TIFF", save_all=True, append_images=others, **options)
