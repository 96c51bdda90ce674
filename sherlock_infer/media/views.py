"""Other ways to put a question. Rereading gives an untrained model nothing new; these can."""

from dataclasses import replace
from typing import Literal, get_args

from PIL import Image

from sherlock_infer.core.question import Question
from sherlock_infer.media.picture import Picture

View = Literal["repeated", "magnified"]
VIEWS: tuple[View, ...] = get_args(View)


def seen_through(view: View, question: Question) -> Question:
    if view == "repeated":
        return replace(question, text=f"{question.text}\n{question.text}")
    return replace(question, images=tuple(map(Magnified, question.images)))


class Magnified(Picture):
    """Larger, for models whose detail follows the image's size. Those that resize every image to
    one size must be told: the embedded engine does that."""

    factor = 1.5

    def __init__(self, picture: Picture) -> None:
        width, height = (round(edge * self.factor) for edge in picture.pixels.size)
        super().__init__(picture.pixels.resize((width, height), Image.Resampling.LANCZOS))
