"""A generated task that a small model can learn on a CPU: add two of some coloured digits."""

import json
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from training.data.perturbation import seeded
from training.settings import Data

_COLOURS = {"red": "#e01010", "blue": "#1030e0", "green": "#109020", "black": "#000000"}
_EDGE = 256


def write_task(file: Path, count: int, data: Data, seed: int) -> None:
    """Write a LLaVA-CoT file, with its images beside it."""
    lines = []
    for number in range(count):
        image, question, response = make_problem(data, seed, number)
        image.save(file.with_name(f"{number}.png"))
        turns = [{"from": "human", "value": question}, {"from": "gpt", "value": response}]
        lines.append(json.dumps({"id": number, "image": f"{number}.png", "conversations": turns}))
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def make_problem(data: Data, seed: int, number: int) -> tuple[Image.Image, str, str]:
    random = seeded(seed, "digits", number)
    colours = random.permutation(list(_COLOURS))[: random.integers(2, data.digits + 1)]
    digits = {str(colour): random.integers(1, data.largest_digit + 1) for colour in colours}
    image = Image.new("RGB", (_EDGE, _EDGE), "white")
    for (colour, digit), quarter in zip(digits.items(), random.permutation(4), strict=False):
        row, column = divmod(quarter, 2)
        x, y = ((index + 0.5) * _EDGE / 2 + random.integers(-16, 17) for index in (column, row))
        font = ImageFont.load_default(int(random.integers(80, 110)))
        ImageDraw.Draw(image).text((x, y), str(digit), _COLOURS[colour], font, "mm", stroke_width=2)
    (first, a), (second, b), *_ = digits.items()
    # Every part after the first needs the image, so that noise can spoil it at any cut.
    response = (
        "<SUMMARY>Add.</SUMMARY>\n"
        f"<CAPTION>{len(digits)} digits.</CAPTION>\n"
        f"<REASONING>The {first} is {a}. The {second} is {b}, {a}+{b}={a + b}.</REASONING>\n"
        f"<CONCLUSION>{a + b}</CONCLUSION>"
    )
    return image, f"Add the {first} and {second} digits.", response
