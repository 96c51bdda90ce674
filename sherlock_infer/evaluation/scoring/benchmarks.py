"""How each named benchmark puts its questions and scores the answers."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from PIL import Image

from sherlock_infer.answers import is_right
from sherlock_infer.answers.options import options_in, read_option
from sherlock_infer.answers.prose import rambles
from sherlock_infer.answers.values import is_quantity
from sherlock_infer.core.question import Question
from sherlock_infer.datasets.recordings import LABELS, RECORDED
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.scoring.rules import Benchmark
from sherlock_infer.media.picture import Picture
from sherlock_infer.sherlock import Sherlock


class Custom(Benchmark):
    def select(self, rows: Sequence[Row], limit: int | None = None) -> list[Row]:
        """Of a recording, only the rows that have been labelled."""
        labelled = [row for row in rows if row.answer or row.extra.get("object") != RECORDED]
        if rows and not labelled:
            raise InputError(
                f"None of the {len(rows)} recorded questions has an `answer`. Fill in that column "
                f"of the recording's {LABELS}."
            )
        return super().select(labelled, limit)

    def check(self, row: Row) -> None:
        super().check(row)
        letters = [
            read_option(gold, row.prompt, row.choices) for gold in self.golds(row) if row.choices
        ]
        if None in letters:
            raise InputError(
                f"Question {row.id!r}: its `answer`, {row.answer!r}, is not the letter or the text "
                "of one of its choices."
            )


class ChartQA(Benchmark):
    tolerance = 0.05

    async def question(self, row: Row, sherlock: Sherlock) -> Question:
        question = await row.load(sherlock)
        return replace(question, text=question.text + "\nAnswer with a single word or number.")

    def is_right(self, row: Row, response: str) -> bool | None:
        """A number picked out of a chart's description would often be within 5% by luck."""
        is_guess = is_quantity(row.answer) and rambles(response)
        return None if is_guess else super().is_right(row, response)

    def is_open(self, row: Row) -> bool:
        return False


class MMBench(Benchmark):
    """Each question comes once for each rotation of its options."""

    def cluster(self, row: Row) -> str:
        if not (row.extra.get("g_index") or row.id.isdecimal()):
            raise InputError(f"Question {row.id!r}: {self.name} needs a number as `index`.")
        return row.extra.get("g_index") or str(int(row.id) % 10**6)

    def groups(self, row: Row) -> dict[str, str]:
        return {"circular": self.cluster(row)}


class MMMU(Benchmark):
    def includes(self, row: Row) -> bool:
        return row.extra.get("split", "validation") == "validation"

    async def question(self, row: Row, sherlock: Sherlock) -> Question:
        """A model that takes too few images gets them as one, stacked in their order."""
        question, profile = await row.load(sherlock), sherlock.generator.profile
        if profile.max_images is None or len(row.images) <= profile.max_images:
            return question
        return replace(question, images=(await sherlock.media.load(_stacked(question.images)),))

    def golds(self, row: Row) -> list[str]:
        if row.answer.startswith("['"):  # An open question may list several right answers.
            with suppress(ValueError, SyntaxError):
                return [str(gold) for gold in ast.literal_eval(row.answer)]
        return [row.answer]


class MME(Benchmark):
    columns = ("image_path",)

    def cluster(self, row: Row) -> str:
        return f"{row.category}/{row.extra['image_path']}"

    def groups(self, row: Row) -> dict[str, str]:
        return {f"{row.category}, questions": row.id, f"{row.category}, images": self.cluster(row)}


class HallusionBench(Benchmark):
    columns = ("l2-category",)

    def includes(self, row: Row) -> bool:
        """VLMEvalKit, and so the paper, leaves out the 178 questions that have no image."""
        return bool(row.images)

    def cluster(self, row: Row) -> str:
        if row.id.count("_") < 5:
            raise InputError(f"Question {row.id!r}: the `index` names no set, figure and question.")
        return f"{row.extra['l2-category']}/{row.id.split('_')[3]}"

    def groups(self, row: Row) -> dict[str, str]:
        within = self.cluster(row)
        figure, question = row.id.split("_")[4:6]
        return {
            "rows": row.id,
            "figures": f"{within}/{figure}",
            "questions": f"{within}/{question}",
        }


class MathVista(Benchmark):
    """Its questions carry their own hint and options."""

    async def question(self, row: Row, sherlock: Sherlock) -> Question:
        return replace(await row.load(sherlock), text=self._prompt(row))

    def is_right(self, row: Row, response: str) -> bool | None:
        if row.choices:
            by_text = {text: letter for letter, text in row.choices.items()}
            letter = row.extra.get("answer_option") or by_text.get(row.answer, row.answer)
            return is_right(response, letter, self._prompt(row))
        decimals = None
        if row.extra.get("answer_type") == "float":
            precision = row.extra.get("precision", "").partition(".")[0]
            decimals = (
                int(precision) if precision.isdecimal() else len(row.answer.partition(".")[2])
            )
        return is_right(response, row.answer, row.question, decimals=decimals)

    def _prompt(self, row: Row) -> str:
        return row.question if options_in(row.question) else row.prompt


class MMVet(Benchmark):
    needs_judge = True

    def is_right(self, row: Row, response: str) -> bool | None:
        return None


PAPER = (
    MMBench("MMBench_DEV_EN_V11", "mmbench"),
    MMVet("MMVet"),
    MME("MME"),
    MMMU("MMMU_DEV_VAL", "mmmu"),
    Benchmark("MMStar"),
    Benchmark("AI2D_TEST_NO_MASK", "ai2d"),
    HallusionBench("HallusionBench"),
    MathVista("MathVista_MINI", "mathvista"),
)
NAMED = (*PAPER, ChartQA("ChartQA", file="ChartQA_TEST"))
CUSTOM = Custom("custom")


def named_benchmark(name: str) -> Benchmark | None:
    """By its short name, or by its file's name."""
    name = name.lower()
    return next((b for b in NAMED if name in (b.alias, b.name.lower(), b.file.lower())), None)


def find_benchmark(name: str | None) -> Benchmark:
    if name is None or name.lower() == CUSTOM.name:
        return CUSTOM
    if benchmark := named_benchmark(name):
        return benchmark
    raise InputError(f"{name!r} is not one of {', '.join(each.alias for each in NAMED)}.")


def _stacked(pictures: Sequence[Picture]) -> Image.Image:
    parts = [picture.pixels for picture in pictures]
    size = (max(part.width for part in parts), sum(part.height for part in parts))
    canvas, top = Image.new("RGB", size, "white"), 0
    for part in parts:
        canvas.paste(part, (0, top))
        top += part.height
    return canvas
