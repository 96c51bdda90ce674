"""The questions that every side of a benchmark is given."""

import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from sherlock_infer.evaluation import read_rows

ROUNDS = 3
MAX_TOKENS = 128
SHORT = "\nAnswer with a single word or number."
LONG = "\nFirst describe the chart in detail, then explain your answer step by step."

_PHRASES = (
    ("The question asks for one value", "We have to find a single figure"),
    ("that can be read from the chart.", "shown somewhere in this graphic."),
    ("The picture shows several bars,", "There are a few columns here,"),
    ("each with its own label and number.", "all of them named and marked."),
    ("First I look for the right category", "Begin by locating the matching entry"),
    ("along the bottom axis,", "under the plot,"),
    ("then I follow it up to the top", "and trace upward until it ends"),
    ("and read what is printed there.", "to see which amount is given."),
    ("Comparing it with its neighbours", "A glance at the others nearby"),
    ("confirms that the scale is in percent,", "shows no change of units,"),
    ("so no conversion is needed,", "which leaves nothing to calculate,"),
    ("and the answer is forty-two.", "giving a result of forty-two."),
)


@dataclass(frozen=True)
class Case:
    image: Path
    question: str
    script: tuple[str, ...] = ()
    """If given, the text that the model is made to write in each round."""


def charts(data: Path, count: int, instruction: str, skip: int = 0) -> list[Case]:
    """The first rows of an `eval` file that have one image file, no image twice."""
    cases: dict[Path, Case] = {}
    for row in read_rows(data):
        match row.images:
            case (Path() as image,):
                cases.setdefault(image, Case(image, row.question + instruction))
    return list(cases.values())[skip : skip + count]


def resized(case: Case, longest_edge: int, folder: Path) -> Case:
    image = Image.open(case.image).convert("RGB")
    scale = longest_edge / max(image.size)
    path = folder / f"{case.image.stem}-{longest_edge}.jpg"
    image.resize((round(image.width * scale), round(image.height * scale))).save(path, quality=92)
    return Case(path, case.question)


def reworded(case: Case) -> Case:
    """Each correction rewrites a random half of its draft's phrases, as trained weights do."""
    chance, wording, script = random.Random(case.question), [0] * len(_PHRASES), []
    for _ in range(1 + ROUNDS):
        script.append(" ".join(pair[side] for pair, side in zip(_PHRASES, wording, strict=True)))
        for index in chance.sample(range(len(_PHRASES)), len(_PHRASES) // 2):
            wording[index] ^= 1
    return Case(case.image, case.question, tuple(script))
