"""Answers every row of a file. However often it is killed and rerun, each row is there once."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, RootModel

from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import EngineUnavailable, InputError, SherlockError
from sherlock_infer.sherlock import Sherlock
from sherlock_infer.storage.fingerprints import check_rows, mode_fingerprint, model_fingerprint
from sherlock_infer.storage.journal import open_journal, read_journal
from sherlock_infer.storage.workers import OnProgress, for_each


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
    with open_journal(output) as journal:
        done = await asyncio.to_thread(_finished_rows, output, rows, sherlock, mode)
        journal.keep(done)

        async def work(row: Row) -> None:
            if row.id in done:
                return
            try:
                trace = await sherlock.run(await row.load(sherlock), strategy)
                row_digest = await asyncio.to_thread(lambda: row.digest)
            except EngineUnavailable:
                raise  # Every other row would fail too.
            except SherlockError as error:
                failed[row.id] = Failed(
                    id=row.id, object="sherlock.error", error=str(error), code=error.code
                )
                journal.append(failed[row.id])
            else:
                fields = dict(trace) | {"id": row.id}
                journal.append(Answered(**fields, row_digest=row_digest, settings_digest=digest))

        await for_each(rows, work, concurrency, on_progress)
        journal.keep(row.id for row in rows)
    in_order = [failed[row.id] for row in rows if row.id in failed]
    return BatchReport(len(rows) - len(failed), len(done), in_order)


def _digest(sherlock: Sherlock, mode: dict[str, Any]) -> str:
    settings = [model_fingerprint(sherlock.generator), mode]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _finished_rows(
    output: Path, rows: Sequence[Row], sherlock: Sherlock, mode: dict[str, Any]
) -> dict[str, str]:
    """The digests of the rows that need no more work, by id."""
    finished, settings_digest = {}, _digest(sherlock, mode)
    for line in read_journal(output, _Line):
        if isinstance(result := line.root, Answered):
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
            if not result.had_fault:
                finished[result.id] = result.row_digest
    check_rows(output, finished.items(), rows)
    return finished
