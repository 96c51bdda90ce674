"""One trace for a document, whose pages may have to be asked about separately."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Attempt, Outcome, Trace, Usage
from sherlock_infer.method.parts import Part, image_sizes
from sherlock_infer.method.reading import Reader, Reading
from sherlock_infer.method.run import Run
from sherlock_infer.method.standing import Standing, denies, standing, text_findings, text_of

_ASKS_ABOUT_ALL = re.compile(
    r"\b(?:summar\w+|describe|transcri\w+|translate|outline|list (?:all|the|every|each)"
    r"|(?:each|every) page|all (?:of )?(?:the )?(?:text|pages))\b",
    re.IGNORECASE,
)
_FAULTS = ("engine_error", "deadline", "verifier_error", "context_limit")
_WORST_FIRST: tuple[Outcome, ...] = ("disputed", "corrected", "unchecked", "supported")


async def solve_pages(run: Run, mode: Mode, deadline: float | None, at_once: int) -> Trace:
    """`solve`, for a model that takes `at_once` pages in a call."""
    reader = Reader(run, mode, deadline)
    readings = await reader.read(Part.of(run.question).split(at_once), run.plan)
    trace = readings[0].trace if len(readings) == 1 else await _merged(readings, run)
    reasons = [each.trace.stop_reason for each in readings]
    return trace.model_copy(
        update={
            "attempts": run.attempts,
            "images": image_sizes(run.question.all_images),
            "stop_reason": next((each for each in _FAULTS if each in reasons), trace.stop_reason),
            "usage": sum((each.trace.usage for each in readings), Usage()),
            "seconds": time.perf_counter() - reader.started,
        }
    )


async def _merged(readings: list[Reading], run: Run) -> Trace:
    question = run.question.text
    said = [each for each in readings if each.chosen.answer and not denies(each.chosen.answer)]
    is_prose = all(final_answer(each.chosen.answer, question) is None for each in said)
    differ = len({each.chosen.answer for each in said}) > 1
    if differ and (is_prose or _ASKS_ABOUT_ALL.search(question)):
        return await _joined(said, run)
    return await _best([each for each in said if each.chosen.complete] or said or readings, run)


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
        standings[at][:-1] == standings[best][:-1]
        and (standings[best].labels or standings[at].topic == standings[best].topic)
        and not agree(rival, trace.answer)
        and not denies(rival.chosen.answer)
        for at, rival in enumerate(readings)
    ):
        confidence = trace.confidence and trace.confidence / 2
        return trace.model_copy(update={"outcome": "disputed", "confidence": confidence})
    return trace


async def _standing(reading: Reading, run: Run, *, reads: bool) -> Standing:
    chosen, question = reading.chosen, run.question.text
    text = await text_of(reading.part, run if reads else replace(run, checkers={}))
    findings = [each for each in chosen.findings if each.checker == "text"]
    findings = findings or await asyncio.to_thread(text_findings, chosen.answer, question, text)
    return await asyncio.to_thread(
        standing, findings, question, text, is_allowed=not chosen.is_rejected, passed=chosen.passed
    )


async def _joined(readings: Sequence[Reading], run: Run) -> Trace:
    """A description or a transcript is of every page, so each part's is kept under its name."""
    text = "\n\n".join(f"{each.part.name.capitalize()}: {each.chosen.answer}" for each in readings)
    is_cut = any(each.chosen.finish_reason == "length" for each in readings)
    merged = Attempt(
        kind="merged", text=text, answer=text, finish_reason="length" if is_cut else "stop"
    )
    await _add_checked(merged, run)
    outcomes = {"disputed" if merged.is_rejected else each.trace.outcome for each in readings}
    return readings[0].trace.model_copy(
        update={
            "answer": text,
            "text": text,
            "chosen": run.index(merged),
            "outcome": next(each for each in _WORST_FIRST if each in outcomes),
            "verified": False,
            "confidence": None,
            "tally": None,
        }
    )


async def _add_checked(merged: Attempt, run: Run) -> None:
    """The user's own checkers judge the whole answer. The others have seen its parts."""
    own = tuple(name for name in run.plan.checkers if name not in ("text", "verifier"))
    run.add(merged)
    await replace(run, plan=replace(run.plan, checkers=own)).check(merged)
