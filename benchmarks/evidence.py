"""What evidence from the image gains: `auto` beside greedy `direct` and two rivals, or the traces
that `calibrate` fits it on. Run it again to resume."""

import argparse
import asyncio
import re
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from sherlock_infer import Question, Sherlock, Strategy, Trace, connect
from sherlock_infer.answers import final_answer
from sherlock_infer.checkers.text import EVIDENCE_CHARACTERS
from sherlock_infer.checkers.text.ocr import TextReader
from sherlock_infer.checkers.text.printed import PrintedText
from sherlock_infer.engines import Session
from sherlock_infer.evaluation import Outcome, Row, evaluate, parse_arms, read_rows
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from sherlock_infer.evaluation.scoring.rules import Benchmark
from sherlock_infer.evaluation.statistics import paired_difference
from sherlock_infer.profiles import save_profile
from sherlock_infer.profiles.prompts import evidence_prompt
from sherlock_infer.storage.journal import open_journal, read_journal

_DIRECT = Strategy(mode="direct", temperature=0)
_FULL_EDGE = 2048


class Receipts(Benchmark):
    """A total counts as a number, a date with or without its time, a company by its letters."""

    def is_right(self, row: Row, response: str) -> bool | None:
        if row.category == "total":
            return super().is_right(replace(row, answer=row.answer.lstrip("$RM ")), response)
        answer = final_answer(response, row.question) or response
        if row.category == "date":
            answer = re.sub(r"[\s,]+(?:at )?\d{1,2}:\d\d.*", "", answer)
        return re.sub(r"\W", "", answer.casefold()) == re.sub(r"\W", "", row.answer.casefold())


class Result(BaseModel):
    id: str
    side: str
    right: bool
    seconds: float
    trace: Trace


async def _sides(
    sherlock: Sherlock, reader: TextReader, question: Question, *, shares_image: bool
) -> dict[str, tuple[Trace, float]]:
    """`direct` encodes the image, and the sides that reuse it are charged for that. Where other
    questions share the image, `always` has a cache of its own, which keeps its transcript too."""
    common, own = Session("common"), Session("always")
    direct = await sherlock.run(question, _DIRECT, session=common)
    started = time.perf_counter()
    lines, with_text = await reader.read(question.images[0], own.caller), question
    if transcript := PrintedText(lines).transcript([], EVIDENCE_CHARACTERS):
        prompt = evidence_prompt(sherlock.generator.profile, question, transcript)
        with_text = replace(question, text=prompt.turns[-1].text)
    always = await sherlock.run(with_text, _DIRECT, session=own if shares_image else common)
    seconds = time.perf_counter() - started
    auto = await sherlock.run(question, Strategy(), session=common)
    encoding = direct.seconds - auto.attempts[0].seconds
    return {
        "direct": (direct, direct.seconds),
        "auto": (auto, auto.seconds + encoding),
        "always": (always, seconds + (0 if shares_image else encoding)),
    }


async def compare(sherlock: Sherlock, rules: Benchmark, rows: list[Row], out: Path) -> None:
    """With a model at its full size, `direct` is the only side."""
    is_full = sherlock.generator.profile.max_edge == _FULL_EDGE
    reader = TextReader()
    await reader.load()
    await sherlock.ask(
        rows[0].images, "Read out any word.", draft='It says "warm-up".', max_tokens=4
    )
    with open_journal(out) as journal:
        done = {(each.id, each.side) for each in read_journal(out, Result)}
        for row in rows:
            if (row.id, "2048" if is_full else "always") in done:
                continue
            question = await rules.question(row, sherlock)
            if is_full:
                trace = await sherlock.run(question, _DIRECT, session=Session("timed"))
                answers = {"2048": (trace, trace.seconds)}
            else:
                shares_image = sum(each.images == row.images for each in rows) > 1
                answers = await _sides(sherlock, reader, question, shares_image=shares_image)
            for side, (trace, seconds) in answers.items():
                right = bool(rules.is_right(row, trace.answer))
                journal.append(
                    Result(id=row.id, side=side, right=right, seconds=seconds, trace=trace)
                )


def report(out: Path, rows: list[Row]) -> None:
    """Questions on one image are not independent, so the intervals resample images."""
    sides: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in read_journal(out, Result):
        sides[result.side][result.id] = result
    image_of = {row.id: str(row.images[0]) for row in rows}
    print("| side | n | right | direct | points (95%) | fixed | broken | s | time | accepted |")
    for side, results in sides.items():
        pairs = [(sides["direct"][name], result) for name, result in results.items()]
        cases = [
            Outcome(id=name, arm=side, gold="", digest="", cluster=image_of[name])
            for name in results
        ]
        before, after = (
            [(case, float(pair[at].right)) for case, pair in zip(cases, pairs, strict=True)]
            for at in (0, 1)
        )
        (low, high), _ = paired_difference(before, after)
        fixed = sum(new.right > old.right for old, new in pairs)
        broken = sum(new.right < old.right for old, new in pairs)
        right, seconds = (
            sum(getattr(new, name) for _, new in pairs) for name in ("right", "seconds")
        )
        print(
            f"| {side} | {len(pairs)} | {right} | {right - fixed + broken} "
            f"| {100 * (fixed - broken) / len(pairs):+.1f} ({100 * low:+.1f} to {100 * high:+.1f}) "
            f"| {fixed} | {broken} | {seconds / len(pairs):.2f} "
            f"| {seconds / sum(old.seconds for old, _ in pairs):.2f}x | {_accepted(results)} |"
        )


def _accepted(results: dict[str, Result]) -> int:
    """The most answers that a threshold on the confidence accepts with at most 10% wrong."""
    ranked = sorted(results.values(), key=lambda each: -(each.trace.confidence or 0))
    most = wrong = 0
    for count, result in enumerate(ranked, start=1):
        wrong += not result.right
        most = count if result.trace.confidence and 10 * wrong <= count else most
    return most


async def run(options: argparse.Namespace, rules: Benchmark, rows: list[Row]) -> None:
    engine = {"dtype": options.dtype, "backend": options.backend or []}
    async with AsyncExitStack() as stack:
        sherlock = await stack.enter_async_context(connect(**engine, profile=options.profile))
        if options.fit:
            await evaluate(sherlock, rows, parse_arms("evidence"), options.out, benchmark=rules)
            return
        await compare(sherlock, rules, rows, options.out)
        size = {"max_edge": _FULL_EDGE, "processor": {"size": {"longest_edge": _FULL_EDGE}}}
        if options.full_size:
            path = Path(stack.enter_context(TemporaryDirectory()), "full.toml")
            save_profile(sherlock.generator.profile.model_copy(update=size), path)
            full = await stack.enter_async_context(connect(**engine, profile=path))
            await compare(full, rules, rows[: options.full_size], options.out)
    report(options.out, rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks evidence", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="a JSONL file, or with --fit a folder")
    parser.add_argument("--scoring", choices=["receipts", "chartqa", "custom"], default="custom")
    parser.add_argument("--fit", action="store_true", help="gather traces for `calibrate`")
    parser.add_argument("--limit", type=int)
    parser.add_argument(
        "--full-size", type=int, default=0, help="questions for the 2048-pixel rival"
    )
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--backend")
    parser.add_argument("--profile")
    options = parser.parse_args(argv)
    is_receipts = options.scoring == "receipts"
    rules = Receipts("receipts") if is_receipts else find_benchmark(options.scoring)
    rows = sorted(read_rows(options.data), key=lambda row: str(row.images))[: options.limit]
    asyncio.run(run(options, rules, rows))
