"""Answers every row, into JSON lines or a table. After any kill and rerun, each is there once."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, RootModel

from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.core.validation import check_answered
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import EngineUnavailable, InputError, SherlockError
from sherlock_infer.sherlock import Sherlock
from sherlock_infer.storage import sheet
from sherlock_infer.storage.fingerprints import check_rows, mode_fingerprint, model_fingerprint
from sherlock_infer.storage.journal import open_journal, read_journal
from sherlock_infer.storage.workers import OnProgress, for_each

_OUR_LINE = re.compile(rb'\s*\{"id": ?".*", ?"object": ?"sherlock\.')
_SHEET_SECONDS = 10


class Answered(Trace):
    """The result object, under the row's own id."""

    row_digest: str
    settings_digest: str


class Failed(BaseModel):
    id: str
    object: Literal["sherlock.error"]
    format_version: Literal[1] = 1
    error: str
    code: str


class _Line(RootModel[Answered | Failed]):
    pass


@dataclass(frozen=True)
class BatchReport:
    answered: int
    resumed: int
    """Of those answered, how many were in the output already."""
    failed: list[Failed]
    for_review: int = 0


async def run_batch(
    sherlock: Sherlock,
    rows: Sequence[Row],
    strategy: Strategy,
    output: Path,
    *,
    concurrency: int = 1,
    on_progress: OnProgress = lambda done, total: None,
) -> BatchReport:
    """Rows that failed in an earlier run are tried again. The finished file is in `rows`' order."""
    sherlock.check(Question("?"), strategy)
    mode = mode_fingerprint(strategy, sherlock)
    digest = _digest(sherlock, mode)
    failed: dict[str, Failed] = {}
    with open_journal(path := journal_of(output)) as journal:
        await asyncio.to_thread(check_output, output)
        if _is_journal(output) and path != output:
            await asyncio.to_thread(output.replace, path)
        done = await asyncio.to_thread(_finished_rows, path, rows, sherlock, mode)
        cells, sheet_due = dict(done), 0.0

        def write_sheet() -> None:
            nonlocal sheet_due
            sheet_due = time.monotonic() + _SHEET_SECONDS
            if path != output:
                sheet.write_sheet(output, [cells[row.id] for row in rows if row.id in cells])

        async def work(row: Row) -> None:
            if row.id in done:
                return
            result = await _answer(sherlock, row, strategy, digest)
            journal.append(result)
            cells[row.id] = _cells(result)
            if isinstance(result, Failed):
                failed[row.id] = result
            if time.monotonic() > sheet_due:
                with suppress(PermissionError):  # Excel locks a file that it shows.
                    write_sheet()

        write_sheet()  # First, so that the sheet never has a row that the journal lacks.
        journal.keep(done)
        try:
            await for_each(rows, work, concurrency, on_progress)
        finally:
            write_sheet()
        journal.keep(row.id for row in rows)
    in_order = [failed[row.id] for row in rows if row.id in failed]
    marked = sum(each["needs_review"] == "true" for each in cells.values()) - len(failed)
    return BatchReport(len(rows) - len(failed), len(done), in_order, marked)


def journal_of(output: Path) -> Path:
    """A table cannot hold the whole results, so they are kept beside it."""
    is_table = output.suffix.lower() in sheet.SEPARATORS
    return output.with_name(f"{output.name}.jsonl") if is_table else output


def check_output(output: Path) -> None:
    """Refuses to overwrite what a batch did not write."""
    if output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet") and not _is_journal(output):
        raise InputError(f"{output}: results are written as .csv, .tsv or .jsonl.")
    path = journal_of(output)
    for each in (output, path):
        if each.exists() and not each.is_file():
            raise InputError(
                f"{each} is not a regular file, so a run could not be resumed from it."
            )
    if path.exists() and path.stat().st_size and not _is_journal(path):
        raise InputError(f"{path} holds something else than results. Name another output.")
    if path != output and (path.exists() or not _is_journal(output)):
        sheet.check_sheet(output, map(_cells, _results(path)))


def _is_journal(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(_OUR_LINE.match(file.read(1 << 16)))
    return False


def _results(path: Path) -> Iterator[Answered | Failed]:
    return (line.root for line in read_journal(path, _Line))


def _cells(result: Answered | Failed) -> sheet.Cells:
    if isinstance(result, Failed):
        return sheet.failure_cells(result.id, result.error)
    return sheet.answer_cells(result)


async def _answer(
    sherlock: Sherlock, row: Row, strategy: Strategy, settings_digest: str
) -> Answered | Failed:
    try:
        trace = check_answered(await sherlock.run(await row.load(sherlock), row.strategy(strategy)))
    except EngineUnavailable:
        raise  # Every other row would fail too.
    except SherlockError as error:
        message = str(error).encode(errors="replace").decode()  # It may hold a file's name.
        return Failed(id=row.id, object="sherlock.error", error=message, code=error.code)
    row_digest = await asyncio.to_thread(lambda: row.digest)
    fields = dict(trace) | {"id": row.id}
    return Answered(**fields, row_digest=row_digest, settings_digest=settings_digest)


def _digest(sherlock: Sherlock, mode: dict[str, Any]) -> str:
    settings = [model_fingerprint(sherlock.generator), mode]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _finished_rows(
    output: Path, rows: Sequence[Row], sherlock: Sherlock, mode: dict[str, Any]
) -> dict[str, sheet.Cells]:
    """Those that need no more work, by id."""
    finished, digests, settings_digest = {}, {}, _digest(sherlock, mode)
    for result in _results(output):
        if isinstance(result, Answered):
            if result.settings_digest != settings_digest:
                if result.outcome is None and result.mode == mode["mode"] and "checkers" in mode:
                    raise InputError(
                        f"{output} was written before `{result.mode}` ran checkers, and is left "
                        "as it is. Redo that mode into another output."
                    )
                raise InputError(
                    f"{output} holds results from another model, mode or options ({result.mode} "
                    f"on {result.model}). Name another output, or delete this one."
                )
            if result.answer and not result.had_fault:
                finished[result.id], digests[result.id] = _cells(result), result.row_digest
    check_rows(output, digests.items(), rows)
    return finished
