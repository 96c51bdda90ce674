import asyncio
import base64
import io
import struct
import sys
import threading
import time
import warnings
import zlib
from pathlib import Path

import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media import decoding
from sherlock_infer.media.loading import MediaLoader, local_source
from sherlock_infer.media.picture import FilePicture, Picture
from tests.media.pictures import as_url, bytes_of, distance, png_declaring, quadrants, saved
from tests.shared import DATA, needs_data

UPRIGHT = quadrants()
STORED_AS = {
    1: lambda image: image,
    2: ImageOps.mirror,
    3: lambda image: image.rotate(180),
    4: ImageOps.flip,
    5: lambda image: ImageOps.mirror(image).rotate(90, expand=True),
    6: lambda image: image.rotate(90, expand=True),
    7: lambda image: ImageOps.mirror(image).rotate(-90, expand=True),
    8: lambda image: image.rotate(-90, expand=True),
}


async def load(source, max_edge=1024, **limits):
    return await MediaLoader(Limits(**limits), max_edge).load(source, "images[2]")


async def seen(source, **options):
    """The pixels, after checking that every form in which an engine gets them agrees."""
    picture = await load(source, **options)
    assert picture.pixels.mode == "RGB"
    for url in (picture.url, picture.reencoded_url):
        assert distance((await load(url)).pixels, picture.pixels) == 0
    return picture.pixels


def heic(image):
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=90)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
async def test_every_orientation_is_seen_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(STORED_AS[orientation](UPRIGHT), kind, exif=exif)
    assert distance(await seen(data), UPRIGHT) < 8


@needs_data
async def test_a_real_photo_is_the_same_under_all_eight_orientations():
    first, *others = [(await load(path, 300)).pixels for path in sorted(DATA.glob("exif/*.jpg"))]
    assert [distance(first, other) < 6 for other in others] == [True] * 7


async def test_damaged_exif_does_not_lose_the_photo():
    assert distance(await seen(saved(UPRIGHT, "JPEG", exif=b"Exif\0\0nonsense")), UPRIGHT) < 8


@pytest.mark.parametrize(
    ("mode", "clear", "ink", "options"),
    [
        ("RGBA", (0, 0, 0, 0), (0, 0, 0, 255), {}),
        ("LA", (0, 0), (0, 255), {}),
        ("RGB", (1, 1, 1), (0, 0, 0), {"transparency": (1, 1, 1)}),
        ("P", 1, 0, {"transparency": 1}),
    ],
)
async def test_transparency_is_put_on_white(mode, clear, ink, options):
    image = Image.new(mode, (64, 64), clear)
    if mode == "P":
        image.putpalette([0] * 6)
    image.paste(ink, (0, 0, 32, 64))
    pixels = await seen(saved(image, **options))
    assert (pixels.getpixel((5, 5)), pixels.getpixel((60, 5))) == ((0, 0, 0), (255, 255, 255))


@pytest.mark.parametrize(
    ("mode", "scale", "kind"),
    [("I;16", 257, "PNG"), ("I;16B", 257, "TIFF"), ("I", 257, "TIFF"), ("F", 1 / 255, "TIFF")],
)
async def test_deep_grey_matches_eight_bits(mode, scale, kind):
    grey = Image.linear_gradient("L")
    deep = grey.convert("F" if mode == "F" else "I").point(lambda value: value * scale)
    assert distance(await seen(saved(deep.convert(mode), kind)), grey.convert("RGB")) == 0


@pytest.mark.parametrize("inks", [["white"], ["#f4f0c0"], ["white", "black"], ["navy"]])
async def test_text_of_any_shade_stands_out_from_a_transparent_background(inks):
    image = Image.new("RGBA", (300, 160))
    for row, ink in enumerate(inks):
        ImageDraw.Draw(image).text((10, 80 * row), "Total 42", ink, font_size=48)
    grey = (await seen(saved(image))).convert("L")
    for row in range(len(inks)):
        darkest, lightest = grey.crop((0, 80 * row, 300, 80 * row + 80)).getextrema()
        assert lightest - darkest > 100


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
async def test_fewer_bits_in_a_sixteen_bit_file_keep_their_brightness(bits, kind):
    grey = Image.linear_gradient("L")
    deep = grey.convert("I").point(lambda value: value * ((2**bits - 1) / 255)).convert("I;16")
    assert distance(await seen(saved(deep, kind)), grey.convert("RGB")) < 1


async def test_twelve_bit_colour_in_a_png_is_visible():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = (b"\0" + struct.pack(">3H", 4095, 2048, 0) * 40) * 40
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 40, 40, 16, 2, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(rows), b"IEND"]
    pixels = await seen(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert pixels.getpixel((5, 5)) == (255, 136, 0)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "GIF", "JPEG"])
async def test_a_size_within_our_limit_raises_no_warning_of_pillows(kind, monkeypatch):
    data = saved(quadrants((1200, 1000)), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_000_000)
    with warnings.catch_warnings(action="error"):
        assert (await load(data, 256)).original(2000).size == (1200, 1000)
    assert Image.MAX_IMAGE_PIXELS == 1_000_000


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
async def test_cmyk_matches_rgb(kind):
    assert distance(await seen(saved(UPRIGHT.convert("CMYK"), kind)), UPRIGHT) < 8


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "BMP", "TIFF", "GIF", "HEIC"])
async def test_formats(kind):
    data = heic(UPRIGHT) if kind == "HEIC" else saved(UPRIGHT, kind)
    assert distance(await seen(data), UPRIGHT) < 8


async def test_heic_without_its_extra_names_it(monkeypatch):
    data = heic(UPRIGHT)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="`heif` extra"):
        await load(data)


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "MPO"])
async def test_an_animation_gives_its_first_frame(kind):
    data = saved(UPRIGHT, kind, save_all=True, append_images=[Image.new("RGB", UPRIGHT.size)])
    assert distance(await seen(data), UPRIGHT) < 8


NOISE = saved(Image.effect_noise((41, 40), 60))
CODED = base64.b64encode(NOISE).decode()


@pytest.mark.parametrize(
    "text",
    [
        CODED,
        CODED.rstrip("="),
        base64.encodebytes(NOISE).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(NOISE).decode(),
        as_url(NOISE, "image/jpeg"),
        f" DATA:application/octet-stream;charset=utf-8;BASE64,{CODED.replace('+', '%2B')}\n",
    ],
    ids=["bare", "unpadded", "wrapped", "url-safe", "mislabelled", "escaped"],
)
async def test_base64_as_clients_write_it(text):
    assert await load(text) == await load(NOISE)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (saved(quadrants((640, 480)), "JPEG")[:3000], "cut short"),
        (saved(quadrants((640, 480)), "JPEG")[:3000].replace(b"JFIF", b"JFXX"), "cut short"),
        (NOISE[:900], "cut short"),
        (b"%PDF-1.7\n", "the PDF is damaged"),
        (b"<!doctype html><HTML>", "a web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 40 40\n", "not a readable image"),
        (saved(UPRIGHT, "PCX"), "not a readable image"),
        (b"", "empty"),
        ("data:image/png;base64,", "empty"),
        ("data:image/png;base64,???", "not valid base64"),
        (__file__, "paths are not read"),
        (Path(__file__).as_uri(), "file: URLs"),
        (Path("no-such-image.png"), "No such file"),
        (Path(), "directory"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "source",
)
async def test_a_bad_image_is_refused_by_part_and_cause(source, cause):
    with pytest.raises(InputError, match=rf"^images\[2\]: .*{cause}") as refusal:
        await load(source)
    assert refusal.value.param == "images[2]"


@pytest.mark.parametrize(("size", "padded"), [((20, 20), (32, 32)), ((1500, 5), (1024, 32))])
async def test_a_tiny_edge_is_padded(size, padded):
    pixels = await seen(saved(Image.new("RGB", size, "red")))
    assert (pixels.size, pixels.getpixel((1, 1))) == (padded, (255, 0, 0))


@pytest.mark.parametrize("size", [(40000, 40000), (12000, 11000)])
async def test_a_huge_image_is_refused_from_its_header(size):
    with pytest.raises(InputError, match=r"128 megapixels \(--max-megapixels\)"):
        await load(png_declaring(*size))


async def test_a_file_is_held_to_the_size_limit(tmp_path):
    (tmp_path / "a.png").write_bytes(NOISE)
    with pytest.raises(InputError, match="--max-body-mb"):
        await load(tmp_path / "a.png", max_body_mb=0.001)


async def test_the_same_bytes_in_another_shape_are_another_picture():
    for wide, tall in [((30, 20), (20, 30)), ((60, 40), (40, 60))]:
        images = [Image.new("RGB", size, "red") for size in (wide, tall)]
        assert Picture(images[0]).digest != Picture(images[1]).digest
        assert await load(saved(images[0])) != await load(saved(images[1]))


async def test_a_phone_photo_is_decoded_at_reduced_scale_and_resized_once(monkeypatch):
    data, resized, resize = saved(quadrants((8000, 6000)), "JPEG"), [], Image.Image.resize
    expected = quadrants((1024, 768))
    monkeypatch.setattr(
        Image.Image, "resize", lambda im, *a, **k: resized.append(im.size) or resize(im, *a, **k)
    )
    assert distance((await load(data)).pixels, expected) < 2
    assert resized == [(2000, 1500)]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
async def test_a_clean_jpeg_goes_on_as_it_came(options):
    data = saved(UPRIGHT, "JPEG", **options)
    assert bytes_of((await load(data)).url) == data


async def test_metadata_and_trailing_bytes_never_reach_an_engine():
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E] = "SECRET"
    text.add_text("note", "SECRET")
    for kind, options in [("JPEG", {"comment": "SECRET"}), ("PNG", {"pnginfo": text})]:
        picture = await load(saved(UPRIGHT, kind, exif=exif, **options) + b"SECRET\xff\xd9")
        assert isinstance(picture, FilePicture)
        assert bytes_of(picture.url) == saved(UPRIGHT, kind)
        assert b"SECRET" not in bytes_of(picture.reencoded_url)


async def test_a_callers_image_is_left_alone():
    image = quadrants((2000, 1000))
    image.info["note"] = "mine"
    assert (await load(image)).pixels.size == (1024, 512)
    assert (image.size, image.info) == ((2000, 1000), {"note": "mine"})


async def test_large_images_are_decoded_off_the_loop_and_one_at_a_time(monkeypatch):
    busy, overlaps = [], []

    def decode(self, max_edge):
        assert threading.current_thread() is not threading.main_thread()
        busy.append(self)
        time.sleep(0.02)
        overlaps.append(len(busy))
        busy.remove(self)
        return Picture(UPRIGHT)

    monkeypatch.setattr(decoding.OpenImage, "decode", decode)
    await asyncio.gather(*(load(png_declaring(8000, 8000)) for _ in range(4)))
    assert overlaps == [1] * 4


def test_a_local_user_types_paths_and_urls():
    assert local_source("a b.png", Path("rows")) == Path("rows/a b.png")
    assert local_source("~/a.png", Path("rows")) == Path.home() / "a.png"
    assert local_source("~$lock.png") == Path("~$lock.png")
    assert local_source("file:///scans/a%20b.png", Path("rows")) == Path("/scans/a b.png")
    assert local_source("HTTP://localhost/a.png") == "HTTP://localhost/a.png"


FILES = [saved(quadrants((48, 40)), kind) for kind in ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(FILES), st.integers(0, 900), st.binary(max_size=4), st.integers(0, 4))
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_refused_or_fully_usable(data, at, inserted, removed):
    at %= len(data)
    try:
        opened = decoding.open_image(data[:at] + inserted + data[at + removed :], 1)
        picture = opened.decode(64)
    except InputError:
        return
    assert picture.pixels.mode == "RGB"
    assert 32 <= min(picture.pixels.size) <= max(picture.pixels.size) <= 64
