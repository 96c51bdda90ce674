"""The `text` checker: whether what an answer quotes is printed in the image, and where.

Being printed is support and not proof: a subtotal is printed too.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from sherlock_infer.checkers import Report
from sherlock_infer.checkers.text import cues
from sherlock_infer.checkers.text.absence import is_suspect
from sherlock_infer.checkers.text.claims import Claim, claims_in
from sherlock_infer.checkers.text.figures import DATE
from sherlock_infer.checkers.text.ocr import TextReader
from sherlock_infer.checkers.text.printed import PrintedText
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding, Region, Verdict
from sherlock_infer.engines import Session
from sherlock_infer.schemas.pointers import field_name

_MOST_REGIONS, _MOST_LABELS = 8, 3
_FOCUS_CHARACTERS = 120
EVIDENCE_CHARACTERS = 2400


@dataclass(frozen=True)
class TextChecker:
    reader: TextReader

    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        claims = await asyncio.to_thread(claims_in, attempt.answer, question.text)
        if not claims:
            return Report([Finding(checker="text", note="Nothing in it needs to be printed.")])
        lines = [
            line.model_copy(update={"image": index})
            for index, picture in enumerate(question.all_images)
            for line in await self.reader.read(picture, session.caller)
        ]
        return await asyncio.to_thread(judge, claims, lines, question.text)


def judge(claims: list[Claim], lines: list[Region], question: str) -> Report:
    printed = PrintedText(lines)
    findings = [_finding(claim, printed, question) for claim in claims]
    by_field = defaultdict(list)
    for claim, finding in zip(claims, findings, strict=True):
        by_field[claim.field].append((claim, finding))
    focused = {
        pointer: rows
        for pointer, own in by_field.items()
        if (rows := _focus(own, printed, field_name(pointer) if pointer else question))
    }
    if None in focused:
        return Report(findings, evidence=focused[None])
    found = [region for finding in findings for region in finding.regions]
    evidence = printed.transcript(found[:1], EVIDENCE_CHARACTERS)
    return Report(
        findings, evidence=evidence, field_evidence={at: rows for at, rows in focused.items() if at}
    )


def _focus(judged: list[tuple[Claim, Finding]], printed: PrintedText, question: str) -> str:
    """A few rows repair a misreading more often than the whole text does, and cost less."""
    near_misses = [finding.regions for _, finding in judged if finding.verdict == "no"]
    first, is_misread = judged[0][0], bool(near_misses) and all(near_misses)
    labels = [line for line in printed.lines if cues.labels(line.text, question)]
    if is_misread and len(judged) <= 2:
        # Another figure may be as near as the nearest, so a number's label counts too.
        around = [regions[0] for regions in near_misses]
        around += labels[:_MOST_LABELS] if first.kind == "number" else []
        return printed.transcript(around, _FOCUS_CHARACTERS)
    if first.field and first.kind == "number" and 0 < len(labels) <= _MOST_REGIONS:
        return printed.transcript(labels, _FOCUS_CHARACTERS // 2)
    return ""


def _finding(claim: Claim, printed: PrintedText, question: str) -> Finding:
    match = printed.find(claim)
    if match and claim.field and claim.kind == "date" and not DATE.search(match.regions[0].text):
        match = match if match.is_exact else None
    verdict: Verdict
    if match and match.is_exact:
        verdict, note = "yes", f'"{claim.text}" is printed in the image.'
    elif is_suspect(claim, question, [line.text for line in printed.lines], match is not None):
        verdict, note = "no", f'"{claim.text}" is not printed in the image.'
        note += f' The nearest text is "{match.regions[0].text}".' if match else ""
    else:
        verdict, match = "unknown", None
        note = f'"{claim.text}" is not printed in the image, and need not be.'
    regions = match.regions if match else []
    if claim.kind == "number" and len(regions) > 1:  # The row with its label comes first.
        asked = field_name(claim.field) if claim.field else question
        regions = sorted(
            regions, key=lambda each: not cues.labels(printed.transcript([each], 0), asked)
        )
    return Finding(
        checker="text",
        verdict=verdict,
        note=note,
        quote=claim.text,
        field=claim.field,
        regions=regions[:_MOST_REGIONS],
    )
