"""How well a page bears out an answer. One that does not hold it makes a model invent one."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sherlock_infer.answers import is_refusal
from sherlock_infer.answers.notation import words
from sherlock_infer.checkers.text import cues, judge
from sherlock_infer.checkers.text.claims import claims_in
from sherlock_infer.checkers.text.printed import PrintedText
from sherlock_infer.core.trace import Finding, Region
from sherlock_infer.errors import SherlockError
from sherlock_infer.method.pages.parts import Part
from sherlock_infer.method.run import Run

_NOT_HERE = re.compile(
    r"^\W*(?:n/?a|none|null|unknown)\W*$|\bthere(?: is|'s| are) no\b|\bpage is (?:blank|empty)"
    r"|(?:\bnot|n't) (?:\w+ly )?(?:shown?|mention|state|specif|list|provide|visible|given|present"
    r"|found|find|include|contain|appear|available|printed|see|on th)"
    r"|\bno (?:\w+ ){1,3}(?:is |are )?(?:shown|mentioned|listed|given|visible|found|appears)",
    re.IGNORECASE,
)
_LONGEST_DENIAL = 200
_MOST_WORDS = 64


class Standing(NamedTuple):
    """Compared in this order."""

    is_allowed: bool
    """Neither the verifier nor a user's checker says no."""
    printed: bool
    """A near miss is no worse than a value with nothing like it on its page."""
    passed: bool
    labels: int
    """Words of the question that stand beside or above it."""
    topic: int
    """Words of the question anywhere on the page."""

    def ties(self, other: "Standing") -> bool:
        """The rest of the page settles nothing between two labelled values."""
        return self[:-1] == other[:-1] and bool(self.labels or self.topic == other.topic)


def denies(answer: str) -> bool:
    """Whether it says only that these pages do not hold the answer."""
    return len(answer) < _LONGEST_DENIAL and (is_refusal(answer) or bool(_NOT_HERE.search(answer)))


async def text_of(part: Part, run: Run, *, may_read: bool = True) -> PrintedText:
    """A PDF's own text is always at hand. OCR is left out if the request turned it off."""
    reader, lines = getattr(run.checkers.get("text"), "reader", None), []
    may_read &= "text" in run.plan.checkers or "checkers" not in run.plan.asked_for
    for index, picture in enumerate(part.question.all_images):
        read = picture.printed or ()
        if may_read and reader:
            with suppress(SherlockError):  # The answers are then weighed without it.
                read = await reader.read(picture, run.session.caller)
        lines += part.regions([line.model_copy(update={"image": index}) for line in read])
    return await asyncio.to_thread(PrintedText, lines)


def text_findings(answer: str, question: str, text: PrintedText) -> list[Finding]:
    claims = claims_in(answer, question)
    return judge(claims, text.lines, question).findings if claims and text.lines else []


def standing(
    findings: Sequence[Finding], asked: str, text: PrintedText, *, is_allowed: bool, passed: bool
) -> Standing:
    """`findings` are the `text` checker's, of this answer on these pages."""
    said = {each.verdict for each in findings}
    regions = [region for each in findings if each.verdict == "yes" for region in each.regions]
    wanted = list(dict.fromkeys(words(asked)))[:_MOST_WORDS]

    def matches(lines: Sequence[Region]) -> int:
        printed = " ".join({word for line in lines for word in words(line.text)})
        return sum(cues.labels(printed, word) for word in wanted)

    labels = max((matches(_around(region, text)) for region in regions), default=0)
    printed = "yes" in said and "no" not in said
    return Standing(is_allowed, printed, passed, labels, matches(text.lines))


def _around(region: Region, text: PrintedText) -> list[Region]:
    """Its row, and a label above it: a line with a figure has a value of its own."""
    left, _, right, _ = region.box
    for above, row in zip([[], *text.rows], text.rows, strict=False):
        if region in row:
            over = [each for each in above if each.box[0] < right and each.box[2] > left]
            return [*row, *(each for each in over if not any(map(str.isdigit, each.text)))]
    return [region]
