"""One trace for a document, whose pages may have to be asked about separately."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Any

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Attempt, Outcome, StopReason, Trace, Usage
from sherlock_infer.method.pages.assembly import assemble
from sherlock_infer.method.pages.parts import Part, image_sizes
from sherlock_infer.method.pages.reading import Reader, Reading
from sherlock_infer.method.pages.standing import Standing, denies, standing, text_findings, text_of
from sherlock_infer.method.plan import Plan
from sherlock_infer.method.run import Run
from sherlock_infer.method.solve import mismatch
from sherlock_infer.schemas.reading import json_within

_ASKS_ABOUT_ALL = re.compile(
    r"\b(?:summar\w+|describe|transcri\w+|translate|outline|list (?:all|the|every|each)"
    r"|(?:each|every) page|all (?:of )?(?:the )?(?:text|pages))\b",
    re.IGNORECASE,
)
_FAULTS: tuple[StopReason, ...] = ("engine_error", "deadline", "verifier_error", "context_limit")
_WORST_FIRST: tuple[Outcome, ...] = ("disputed", "corrected", "unchecked", "supported")


async def solve_pages(run: Run, mode: Mode, deadline: float | None, at_once: int) -> Trace:
    """`solve`, for a model that takes `at_once` pages in a call."""
    reader, parts = Reader(run, mode, deadline), Part.of(run.question).split(at_once)
    draft, plan = run.question.draft, run.plan
    if draft is not None and reader.wants_json and len(parts) > 1:
        if plan.rounds or plan.checkers or await asyncio.to_thread(_misfits, draft, plan):
            await run.first_attempt()
        else:
            parts = [Part.of(run.question)]  # It is returned as it is, and no page is shown.
    readings = await reader.read(parts)
    if not readings:
        raise mismatch(run.attempts)
    trace = await _merged(readings, reader) if readings[0].part.name else readings[0].trace
    opinion = run.second_opinion
    calls = [*run.attempts, *([opinion] if opinion and opinion not in run.attempts else [])]
    return trace.model_copy(
        update={
            "attempts": run.attempts,
            "second_opinion": opinion,
            "images": image_sizes(run.question.all_images),
            "needs_review": run.generator.profile.needs_review(trace.confidence, trace.outcome),
            "stop_reason": next((x for x in _FAULTS if x in reader.reasons), trace.stop_reason),
            "usage": sum((s.usage for each in calls for s in (each, each.review) if s), Usage()),
            "seconds": time.perf_counter() - reader.started,
        }
    )


def _misfits(draft: str, plan: Plan) -> bool:
    return bool(plan.json_schema and schema_findings(json_within(draft), plan.json_schema))


async def _merged(readings: list[Reading], reader: Reader) -> Trace:
    question = reader.run.question.text
    is_open = bool(_ASKS_ABOUT_ALL.search(question))
    as_json = [each for each in readings if isinstance(each.value, dict | list)]
    said = [x for x in readings if x.chosen.answer and (is_open or not denies(x.chosen.answer))]
    if as_json and (reader.wants_json or 2 * len(as_json) > len(said)):
        return await assemble(as_json, reader)
    is_prose = all(final_answer(each.chosen.answer, question) is None for each in said)
    differ = len({each.chosen.answer for each in said}) > 1
    if differ and (is_prose or is_open) and reader.run.plan.json_schema is None:
        return await _joined(said, reader)
    return await _best([x for x in said if x.chosen.complete] or said or readings, reader.run)


async def _best(readings: list[Reading], run: Run) -> Trace:
    """The answer that its page bears out best. A rival that stands as well makes it `disputed`."""
    question, draft = run.question.text, run.question.draft

    def agree(reading: Reading, answer: str) -> bool:
        return same_answer(reading.chosen.answer, answer, question)

    is_unanimous = all(agree(each, readings[0].chosen.answer) for each in readings)
    standings = [await _standing(each, run, reads=not is_unanimous) for each in readings]

    def rank(at: int) -> tuple[Any, ...]:
        trace, chosen = readings[at].trace, readings[at].chosen
        keeps_draft = draft is not None and agree(readings[at], draft)
        return standings[at], keeps_draft, trace.confidence or chosen.probability

    best = max(range(len(readings)), key=rank)
    trace = readings[best].trace
    if any(
        standings[at].ties(standings[best])
        and not agree(rival, trace.answer)
        and not denies(rival.chosen.answer)
        for at, rival in enumerate(readings)
    ):
        confidence = trace.confidence and trace.confidence / 2
        return trace.model_copy(update={"outcome": "disputed", "confidence": confidence})
    return trace


async def _standing(reading: Reading, run: Run, *, reads: bool) -> Standing:
    chosen, question = reading.chosen, run.question.text
    text = await text_of(reading.part, run, may_read=reads)
    findings = [each for each in chosen.findings if each.checker == "text"]
    findings = findings or await asyncio.to_thread(text_findings, chosen.answer, question, text)
    return await asyncio.to_thread(
        standing, findings, question, text, is_allowed=not chosen.is_rejected, passed=chosen.passed
    )


async def _joined(readings: Sequence[Reading], reader: Reader) -> Trace:
    """A description or a transcript is of every page, so each part's is kept under its name."""
    text = "\n\n".join(f"{each.part.name.capitalize()}: {each.chosen.answer}" for each in readings)
    is_cut = any(each.chosen.finish_reason == "length" for each in readings)
    merged = Attempt(
        kind="merged", text=text, answer=text, finish_reason="length" if is_cut else "stop"
    )
    reader.run.add(merged)
    await reader.check_whole(merged)
    outcomes = {"disputed" if merged.is_rejected else each.trace.outcome for each in readings}
    return readings[0].trace.model_copy(
        update={
            "answer": text,
            "text": text,
            "chosen": reader.run.index(merged),
            "outcome": next(each for each in _WORST_FIRST if each in outcomes),
            "verified": False,
            "confidence": None,
            "fields": None,
            "tally": None,
        }
    )
