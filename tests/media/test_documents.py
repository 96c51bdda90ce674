import asyncio
import io

import pytest
from PIL import Image, ImageOps, TiffImagePlugin

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media import pdf as reading
from sherlock_infer.media.fitting import Fit
from sherlock_infer.media.loading import MediaLoader
from tests.media.documents import Sheet, pdf, scan, stream, tiff
from tests.media.pictures import as_url, distance, quadrants, saved

INVOICE = ("Harbour Supplies", "Invoice number\tHS-2041", "Total due\t118.40")
PROSE = tuple(f"Line {number} of a letter that was scanned on a copier" for number in range(12))
SEVEN = pdf(*(f"This is page {number}" for number in range(1, 8)))


async def load(*sources, pages=None, edge=2048, **limits):
    loader = MediaLoader(Limits(**limits), Fit(edge, stretches=True, cuts=True))
    return await loader.load_all(sources, pages)


def texts(picture):
    return picture.printed and [line.text for line in picture.printed]


async def test_a_pdf_loads_from_bytes_a_path_or_a_data_url(tmp_path):
    (path := tmp_path / "scan.dat").write_bytes(b"Content-Type: application/pdf\r\n\r\n" + SEVEN)
    for source in (SEVEN, path, as_url(SEVEN, "application/pdf")):
        pictures = await load(source, edge=1024)
        assert [texts(each) for each in pictures] == [[f"This is page {n}"] for n in range(1, 8)]
        assert {(each.size, each.seen) for each in pictures} == {((1224, 1584), (791, 1024))}


@pytest.mark.parametrize(
    ("choice", "numbers"),
    [
        ("1-3,7", [1, 2, 3, 7]),
        (" 6 \u2013 7 ; 2, 6", [2, 6, 7]),
        ("5-", [5, 6, 7]),
        ("6-40", [6, 7]),
        (4, [4]),
        ([3, 1], [1, 3]),
    ],
)
async def test_pages_are_chosen(choice, numbers):
    assert [each.place.page for each in await load(SEVEN, pages=choice, edge=64)] == numbers


@pytest.mark.parametrize("choice", ["", "0", "3-1", "-2", "two", "1.5", "1-2-3", [], "9" * 5000])
async def test_a_choice_that_means_nothing_is_refused(choice):
    with pytest.raises(InputError, match="such as 1-3,7") as refusal:
        await load(SEVEN, pages=choice)
    assert refusal.value.param == "pages"


async def test_the_limit_counts_the_chosen_pages_of_every_document():
    assert len(await load(SEVEN, SEVEN, pages="1-2", max_pages=4, edge=64)) == 4
    with pytest.raises(InputError, match=r"image 2: 6 pages is over the limit of 4 \(--max-pages"):
        await load(SEVEN, SEVEN, pages="1-3", max_pages=4, edge=64)
    with pytest.raises(InputError, match="no page 8: the document has 7 pages"):
        await load(SEVEN, pages="1,8")


@pytest.mark.parametrize(
    "keys", [b"", b"/Rotate 90", b"/Rotate 180", b"/Rotate 270/CropBox[40 300 500 780]"]
)
async def test_the_boxes_of_the_text_layer_hold_the_ink(keys):
    (page,) = await load(pdf(Sheet(INVOICE, keys=keys)))
    assert sorted(texts(page)) == sorted("\t".join(INVOICE).split("\t"))
    assert page.seen == page.size
    ink = ImageOps.invert(page.pixels.convert("L"))
    for line in page.printed:
        left, top, right, bottom = ink.crop(line.box).getbbox()
        assert (right - left) * (bottom - top) > 0.4 * ink.crop(line.box).width * (
            line.box[3] - line.box[1]
        )
        ink.paste(0, line.box)
    assert ink.getextrema()[1] < 128


def mapped_to(code):
    """A font whose every character reads as something else."""
    ranges = b"1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfrange <21> <7E> <%b>"
    table = stream(b"begincmap " + ranges % code + b" endbfrange endcmap")
    return pdf(Sheet(PROSE), font=b"/ToUnicode 4 0 R", extra=[table])


@pytest.mark.parametrize(
    "data",
    [
        pdf(Sheet(scan=scan(*PROSE))),
        pdf(Sheet(("Received 4 May 2026",), scan=scan("", *PROSE))),
        pdf(Sheet(PROSE * 2, scan=scan(*[""] * 25, *PROSE[:3]))),
        saved(scan(*INVOICE), "PDF", resolution=144),
        mapped_to(b"E000"),
        mapped_to(b"2500"),
    ],
    ids=["scan", "stamped scan", "pasted scan", "pillow", "private use", "symbols"],
)
async def test_a_page_that_its_layer_does_not_explain_is_left_to_ocr(data):
    (page,) = await load(data, edge=512)
    assert page.printed is None
    assert page.original(4000).size == page.size == (1224, 1584)


async def test_rules_blank_pages_and_searchable_scans_need_no_ocr():
    grid = b" ".join(b"60 %d 400 24 re S" % y for y in range(400, 740, 24))
    (typed,) = await load(pdf(Sheet(PROSE)))
    searchable = Sheet(PROSE, scan=typed.pixels, before=b"3 Tr")
    pages = await load(pdf(Sheet(INVOICE[:1], before=grid), Sheet(), searchable))
    assert [texts(each) for each in pages] == [["Harbour Supplies"], (), list(PROSE)]


async def test_text_that_cannot_be_seen_is_not_printed():
    hidden = b"q 1 g BT /F 14 Tf 72 100 Td (Total due 999.00) Tj ET Q"
    (page,) = await load(pdf(Sheet(INVOICE[:1], before=hidden)))
    assert texts(page) == ["Harbour Supplies"]


async def test_a_filled_field_is_drawn_and_read():
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Ada Quill)/F 4/Rect[200 500 400 524]>>"
    form = (
        b"/AcroForm<</Fields[4 0 R]/NeedAppearances true/DA(/F 14 Tf 0 g)/DR<</Font<</F 3 0 R>>>>>>"
    )
    (page,) = await load(pdf(Sheet(PROSE[:6], keys=b"/Annots[4 0 R]"), catalog=form, extra=[field]))
    assert texts(page)[-1] == "Ada Quill"
    assert page.pixels.crop(page.printed[-1].box).convert("L").getextrema() == (0, 255)


LOCK = b"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%b)/U(%b)>>" % (b"o" * 32, b"u" * 32)
HUGE_IMAGE = pdf(Sheet(scan=Image.new("L", (10, 10)))).replace(
    b"/Width 10/Height 10", b"/Width 40000/Height 40000"
)


def spoiled(data, after):
    start = data.index(after) + len(after)
    return data[:start] + b"\xff" * 40 + data[start + 40 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (spoiled(SEVEN, b"stream\nx\x01"), "page 1 of the PDF is damaged"),
        (spoiled(saved(scan("A"), "PDF"), b"stream\n"), "page 1 of the PDF is damaged"),
        (pdf("Secret", trailer=LOCK), "encrypted"),
        (SEVEN[: len(SEVEN) // 2], "cut short"),
        (b"%PDF-1.4\n" + bytes(range(256)) * 9, "damaged"),
        (pdf(), "no pages"),
        (SEVEN.replace(b"/Count 7", b"/Count 8"), "page 8 of the PDF is damaged"),
        (pdf("A", Sheet(size=(14400, 14400))), "page 2 is 14400x14400, over .*--max-megapixels"),
        (HUGE_IMAGE, "page 1 has an image of 40000x40000"),
        (pdf(*[""] * 101), "101 pages is over the limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_pdf_is_refused_by_its_cause(data, cause):
    with pytest.raises(InputError, match=f"^image: .*{cause}"):
        await load(data, edge=64)


@pytest.mark.parametrize(
    ("limit", "operators"),
    [
        (("MEMORY_MB", 128), b"0 0 m 1 1 l S " * 3_000_000),
        (("SECONDS_A_PAGE", 0.5), b"0 0 m 612 792 l 0 792 l f " * 200_000),
    ],
    ids=["memory", "time"],
)
async def test_a_pdf_that_takes_too_much_ends_only_its_own_process(limit, operators, monkeypatch):
    reading.stop_idle_workers()
    with monkeypatch.context() as patch:
        patch.setattr(reading, *limit)
        with pytest.raises(InputError, match="page 1 of the PDF is damaged or too large"):
            await load(pdf(Sheet(before=operators)))
    assert texts((await load(SEVEN, pages=2))[0]) == ["This is page 2"]


async def test_many_pdfs_at_once_keep_their_own_pages():
    loaded = await asyncio.gather(*(load(pdf(f"File {n}", f"End {n}"), edge=64) for n in range(8)))
    assert [list(map(texts, pages)) for pages in loaded] == [
        [[f"File {n}"], [f"End {n}"]] for n in range(8)
    ]


async def test_a_tiff_gives_every_page_whatever_its_size_and_mode():
    pages = [quadrants(), quadrants((90, 200)).convert("L"), quadrants((300, 64)).convert("1")]
    pictures = await load(tiff(*pages, compression="tiff_lzw"))
    assert [each.place.page for each in pictures] == [1, 2, 3]
    assert [distance(a.pixels, b.convert("RGB")) for a, b in zip(pictures, pages, strict=True)] == [
        0
    ] * 3
    assert [each.size for each in await load(tiff(*pages), pages="2")] == [(90, 200)]
    with pytest.raises(InputError, match="--max-pages"):
        await load(tiff(*pages), max_pages=2)
    with pytest.raises(InputError, match="300x64 is over"):
        await load(tiff(*pages), max_megapixels=0.0185)
    with pytest.raises(InputError, match="damaged or cut short"):
        await load(tiff(*pages)[:-500])


async def test_a_tiffs_thumbnail_is_no_page_and_a_fax_gets_square_pixels():
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for size, kind in [((204, 98), 2), ((40, 40), 1), ((408, 98), 2)]:
            quadrants(size).save(writer, "TIFF", tiffinfo={254: kind}, dpi=(204, 98))
            writer.newFrame()
        assert [each.size for each in await load(file.getvalue())] == [(204, 204), (408, 204)]


@pytest.mark.parametrize("turn", [None, Image.Transpose.ROTATE_90])
async def test_a_very_long_image_is_cut_between_its_lines(turn):
    image = scan(*["A message in a very long conversation"] * 165, size=(700, 8100))
    image = image.transpose(turn) if turn else image
    pieces = await load(saved(image), edge=1024)
    assert len(pieces) == 6
    assert sum(max(each.size) for each in pieces) == 8100
    for piece in pieces:
        assert min(piece.seen) > 450 and max(piece.seen) <= 1024
        first_row = (0, 0, 1, 700) if turn else (0, 0, 700, 1)
        assert piece.original(9000).crop(first_row).convert("L").getextrema() == (255, 255)


@pytest.mark.parametrize(
    ("size", "seen"),
    [((1200, 1600), (384, 512)), ((400, 1800), (171, 768)), ((40, 900), (40, 900))],
)
async def test_a_long_image_keeps_the_area_of_a_shorter_one(size, seen):
    assert [each.seen for each in await load(saved(quadrants(size)), edge=512)] == [seen]
