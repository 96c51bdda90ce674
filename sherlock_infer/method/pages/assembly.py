"""A document's JSON answer: merged from its parts, held to the rules as a whole, and repaired."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sherlock_infer.checkers import Report
from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.core import events
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, FieldResult, Finding, Trace
from sherlock_infer.engines import Session
from sherlock_infer.errors import DeadlineExceeded, SchemaMismatch
from sherlock_infer.method.checking import Checking
from sherlock_infer.method.fields.results import overall_confidence, overall_outcome
from sherlock_infer.method.pages.merging import Merge, Source, is_same
from sherlock_infer.method.pages.reading import Reader, Reading
from sherlock_infer.method.pages.standing import text_of
from sherlock_infer.method.solve import mismatch
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.schemas.pointers import ABSENT, is_within, leaves, overlap, value_at, with_value
from sherlock_infer.schemas.reading import fields_in, parsed, written

_MOST_SWAPS, _MOST_REVISED = 32, 8


async def assemble(readings: list[Reading], reader: Reader) -> Trace:
    run = reader.run
    sources = [
        await asyncio.to_thread(Source, each, await text_of(each.part, run)) for each in readings
    ]
    return await _Assembly(reader, sources).finish()


@dataclass
class _Assembly:
    reader: Reader
    sources: list[Source]

    async def finish(self) -> Trace:
        run, plan = self.reader.run, self.reader.run.plan
        merge = await self.merge(self.sources)
        chosen = first = await self._record(merge)
        rounds = plan.rounds if first.complete else plan.repair_rounds
        if first.is_rejected and (repaired := await self._repair(merge, first, rounds)):
            merge, chosen = repaired, await self._record(repaired)
        if not chosen.complete:
            raise mismatch(run.attempts)
        before = run.attempts[0] if run.attempts[0].kind == "draft" else first
        fields = {
            pointer: _result(merge, pointer, value, before, chosen)
            for pointer, value in fields_in(chosen.answer).items()
        }
        return self.sources[0].reading.trace.model_copy(
            update={
                "answer": chosen.answer,
                "text": chosen.text,
                "chosen": run.index(chosen),
                "outcome": overall_outcome(fields, chosen, before)
                if fields or chosen.objectors
                else "unchecked",
                "verified": False,
                "confidence": overall_confidence(fields) if fields else None,
                "fields": fields or None,
                "tally": None,
            }
        )

    async def _repair(self, merge: Merge, rejected: Attempt, rounds: int) -> Merge | None:
        """Another page's value may be the right one. If not, the doubtful pages are asked again."""
        swaps = sorted(
            (pick + 1, at) for at, count in merge.options.items() for pick in range(count)
        )
        for picks in ({at: pick} for pick, at in swaps[:_MOST_SWAPS]):
            if not await self.objections(other := await self.merge(self.sources, picks)):
                other.disputed -= {*picks}
                return other
        suspects = sorted(
            self.sources, key=lambda each: _doubt(each, merge, rejected), reverse=True
        )
        with suppress(DeadlineExceeded):
            for source in suspects[:_MOST_REVISED] if rounds else ():
                rules = _RulesOfTheWhole(self, source)
                with suppress(SchemaMismatch):
                    other = await rules.merge(
                        await self.reader.revise(source.reading, rules, rounds)
                    )
                    if not await self.objections(other):
                        return other
        return None

    async def merge(self, sources: list[Source], picks: dict[str, int] | None = None) -> Merge:
        run = self.reader.run
        draft = parsed(run.attempts[0].answer) if run.attempts[0].kind == "draft" else ABSENT

        def fitted() -> Merge:
            merge = Merge(sources, draft, picks or {})
            if schema := run.plan.json_schema:
                merge.value = with_fitting_blanks(merge.value, {**schema})
            return merge

        return await asyncio.to_thread(fitted)

    async def objections(self, merge: Merge) -> list[Finding]:
        run, answer = self.reader.run, written(merge.value)
        checking = Checking(run.checkers, run.question, run.plan, run.session)
        trial = Attempt(text=answer, answer=answer)
        trial.findings += (await checking.against_schema(trial)).findings
        for name in self.reader.own_checkers if trial.complete else ():
            trial.findings += (await checking.ask(name, trial)).findings
        return [each for each in trial.findings if each.verdict == "no"]

    async def _record(self, merge: Merge) -> Attempt:
        """It carries its values' findings, and the schema and the user's checkers judge it."""
        run = self.reader.run
        attempt = await run.merge(written(merge.value))
        found = list(merge.notes)
        for pointer in fields_in(attempt.answer):
            if origin := merge.origin(pointer):
                own = (each for each in origin[0].checked if each.field == origin[1])
                found += [each.model_copy(update={"field": pointer}) for each in own]
        attempt.findings += found
        for finding in found:
            run.emit(events.Found(len(run.attempts) - 1, finding))
        await self.reader.check_whole(attempt)
        return attempt


@dataclass(frozen=True)
class _RulesOfTheWhole:
    """A checker of one part's answer, which judges the merged answer that it would give."""

    assembly: _Assembly
    source: Source

    async def merge(self, reading: Reading) -> Merge:
        new = await asyncio.to_thread(Source, reading, self.source.text)
        others = self.assembly.sources
        return await self.assembly.merge([new if each is self.source else each for each in others])

    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        merge = await self.merge(replace(self.source.reading, chosen=attempt))
        findings = [
            Finding(
                checker="document",
                verdict="no",
                note=f"With the other pages' values: {each.note}",
                field=re.sub(r"/\d+(/.*)?$", "", each.field or "") or None,
            )
            for each in await self.assembly.objections(merge)
        ]
        return Report(findings or [Finding(checker="document", verdict="yes")])


def with_fitting_blanks(value: Any, schema: Schema) -> Any:
    """A part says "nothing here" with nulls. The whole may want no key, a list, or one null."""
    for finding in schema_findings(written(value), schema):
        pointer = finding.field or ""
        for at in (pointer, pointer.rpartition("/")[0]):
            if not at or any(leaf not in (None, ABSENT) for _, leaf in leaves(value_at(value, at))):
                break
            blanks: tuple[Any, ...] = (None, ABSENT, [])
            fitting = [
                other
                for other in (with_value(value, at, blank) for blank in blanks)
                if not any(
                    overlap(each.field or "/", at)
                    for each in schema_findings(written(other), schema)
                )
            ]
            if fitting:
                value = fitting[0]
                break
    return value


def _doubt(source: Source, merge: Merge, rejected: Attempt) -> tuple[Any, ...]:
    """First a part that gave or should give a faulted value, then one with unprinted values."""
    faulted = [each.field for each in rejected.findings if each.verdict == "no" and each.field]
    used = [at for origin, at in merge.origins.values() if origin is source]
    gave = [at for at in faulted if value_at(merge.value, at) not in (None, ABSENT)]
    return (
        sum((merge.origin(at) or [None])[0] is source for at in gave),
        sum(source.standing(at).topic for at in faulted),
        sum(source.printed_share(at) not in (None, 1) for at in used),
        len(used),
    )


def _result(
    merge: Merge, pointer: str, value: Any, before: Attempt, chosen: Attempt
) -> FieldResult:
    """`before` is the draft, or else the first merged answer."""
    origin = merge.origin(pointer)
    result = (
        origin[0].result(origin[1]) if origin else FieldResult(value=value, outcome="unchecked")
    )
    result = result.model_copy(update={"value": value})
    earlier = value_at(parsed(before.answer), pointer)
    is_changed, is_disputed = not is_same(earlier, value), result.outcome == "disputed"
    if is_changed or before.kind == "draft":
        result.first_value = None if earlier is ABSENT else earlier
        is_disputed |= is_changed and before.kind == "draft" and result.outcome == "unchecked"
        result.outcome = "corrected" if is_changed else "supported"
    objections = [each.field or "" for each in chosen.findings if each.verdict == "no"]
    if pointer in merge.disputed or any(is_within(pointer, at) for at in objections):
        result.confidence = result.confidence and result.confidence / (1 if is_disputed else 2)
        is_disputed = True
    return result.model_copy(update={"outcome": "disputed"}) if is_disputed else result
