"""Other ways to put a question. Rereading gives an untrained model nothing new; these can."""

from dataclasses import replace
from typing import Literal

from PIL import ImageOps

from sherlock_infer.conversation import Question
from sherlock_infer.images import Picture

View = Literal["framed"]


def seen_through(view: View, question: Question) -> Question:
    images = tuple(Picture(ImageOps.expand(i.pixels, 40, "white")) for i in question.images)
    return replace(question, images=images)
