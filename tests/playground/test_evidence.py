"""Boxes, enlargements, fields and pages, with the real text checker."""

import io
import json

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from tests.fake_backend import last_text
from tests.playground.steps import EXAMPLES, ask, images_in
from tests.servers import script

CODE = "KX-4172"


def label(size, at):
    """A white picture with the code in black on yellow, centred `at` these shares of its size."""
    picture, font = Image.new("RGB", size, "white"), ImageFont.load_default(min(size) // 20)
    pen, middle = ImageDraw.Draw(picture), (size[0] * at[0], size[1] * at[1])
    pen.rectangle(pen.textbbox(middle, CODE, font, "mm", stroke_width=font.size // 4), "yellow")
    pen.text(middle, CODE, "black", font, "mm")
    return picture


def save_turned(picture, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def share_of_yellow(element):
    pixels = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    colours = pixels.getcolors(pixels.width * pixels.height)
    yellow = sum(count for count, (red, _, blue) in colours if red > blue + 80)
    return yellow / (pixels.width * pixels.height)


@pytest.mark.parametrize(
    ("name", "size", "save"),
    [
        ("turned.jpg", (1800, 3400), save_turned),
        ("turned.webp", (900, 900), save_turned),
        ("scan.tiff", (1200, 800), Image.Image.save),
        ("long.png", (900, 7000), Image.Image.save),
    ],
)
def test_a_box_lies_on_its_text_in_the_right_image(page, backend, tmp_path, name, size, save):
    save(label(size, (0.7, 0.8)), tmp_path / name)
    page.set_input_files("#image-file", [EXAMPLES / "shapes.png", tmp_path / name])
    script(backend, CODE)
    ask(page, "What is the code?", "auto")
    expect(page.locator("#headline")).to_contain_text("Supported by the text in the image")
    expect(page.locator("#close-up")).to_contain_text(name)
    expect(page.locator(".box")).to_be_in_viewport()
    box, sheet = (page.locator(each).bounding_box() for each in [".box", "#sheet"])
    middle = [
        (box[start] + box[length] / 2 - sheet[start]) / sheet[length]
        for start, length in [("x", "width"), ("y", "height")]
    ]
    assert middle == pytest.approx([0.7, 0.8], abs=0.01)
    assert share_of_yellow(page.locator("#close-up canvas").first) > 0.01
    assert share_of_yellow(page.locator("#rounds .finding canvas").last) > 0.05


def test_fields_are_tabled_with_their_places(page, backend, tmp_path):
    def misread_until_shown(request):
        code = "RC-86035-B8" if "RC-86035-B8" in last_text(request) else "RC-6035-B8"
        fields = {"invoice_number": code, "total": "226.20"}
        asked = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
        return json.dumps({name: fields[name] for name in asked["properties"]})

    script(backend, misread_until_shown)
    page.get_by_role("button", name="Extract fields").click()
    page.get_by_label("A JSON schema").fill('{"type": "object",')
    page.get_by_text("Fields to extract").click()
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("not a JSON schema")
    page.get_by_label("A JSON schema").fill("invoice_number, total")
    page.click("#ask")

    expect(page.locator("#headline")).to_have_text(
        'Corrected: invoice_number from "RC-6035-B8". Supported: total.'
    )
    expect(page.locator("#fields .value")).to_have_text(["RC-86035-B8", "226.20"])
    outcomes = ['Corrected from "RC-6035-B8"', "Supported"]
    expect(page.locator("#fields .outcome")).to_have_text(outcomes)
    expect(page.locator("#close-up")).to_contain_text("RC-86035-B8")
    page.locator("#fields .place").last.click()
    expect(page.locator("#close-up")).to_contain_text("226.20")
    page.get_by_role("button", name="Enlarge Invoice number").click()
    expect(page.locator("#close-up")).to_contain_text("RC-86035-B8")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    with page.expect_download() as download:
        page.get_by_role("button", name="Save trace").click()
    download.value.save_as(tmp_path / "trace.json")
    page.set_input_files("#trace-file", tmp_path / "trace.json")
    expect(page.locator("#fields .where").last).to_contain_text("image 1 at")
    page.get_by_role("button", name="Remove invoice.png").click()
    page.set_input_files("#image-file", EXAMPLES / "invoice.png")
    expect(page.locator(".box")).to_have_count(2)


def test_a_pdfs_pages_are_shown_and_chosen(page, backend):
    script(backend, "$463.50")
    page.get_by_role("button", name="Two pages").click()
    expect(page.locator("#images figcaption")).to_have_text(["1", "2"])
    page.keyboard.press("Enter")
    expect(page.locator("#close-up")).to_contain_text("page 2")

    page.get_by_label("Pages").fill("7")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("has 2 pages")
    script(backend, "$463.50")
    page.get_by_label("Pages").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#images figcaption")).to_have_text(["2"])
    expect(page.locator("#close-up")).to_contain_text("463.50")
    assert len(images_in(backend.requests[0])) == 1

    page.get_by_role("button", name="No text").click()
    expect(page.get_by_label("Pages")).to_be_hidden()
