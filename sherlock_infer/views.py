"""Other ways to put a question. Rereading gives an untrained model nothing new; these can."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, get_args

from PIL import Image, ImageChops

from sherlock_infer.conversation import Question
from sherlock_infer.images import Picture

View = Literal["repeated", "brief", "framed", "closer"]
VIEWS: tuple[View, ...] = get_args(View)


def seen_through(view: View, question: Question) -> Question:
    match view:
        case "repeated":
            return replace(question, text=f"{question.text}\n{question.text}")
        case "brief":
            return replace(question, text=f"Question: {question.text}\nKeep it short.")
        case "framed":
            return _with_images(question, _framed)
        case "closer":
            return _with_images(question, _closer)


def _with_images(question: Question, change: Callable[[Image.Image], Image.Image]) -> Question:
    images = tuple(
        Picture.fitted(change(i.pixels), max(i.pixels.size) * 2) for i in question.images
    )
    return replace(question, images=images)


def _framed(image: Image.Image) -> Image.Image:
    """A margin on two sides moves the lines along which the model cuts the image into tiles."""
    canvas = Image.new("RGB", (round(image.width * 1.15), round(image.height * 1.15)), "white")
    canvas.paste(image)
    return canvas


def _closer(image: Image.Image) -> Image.Image:
    """Crops the blank border away."""
    background = Image.new("RGB", image.size, image.getpixel((0, 0)))
    ink = ImageChops.difference(image, background).convert("L").point(lambda level: level > 48)
    return image.crop(ink.getbbox())
