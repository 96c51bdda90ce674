"""Runs every arm on every question, and stores what is missing from the folder."""

import asyncio
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.validation import check_answered
from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import EngineUnavailable, SherlockError
from sherlock_infer.evaluation.arms import BASELINE, Arm, with_baseline
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from sherlock_infer.evaluation.scoring.fields import with_labels
from sherlock_infer.evaluation.scoring.rules import Benchmark
from sherlock_infer.evaluation.scoring.scorer import Scorer
from sherlock_infer.evaluation.sharing import SharedWork
from sherlock_infer.evaluation.store import TRACES_FILE, Outcome, Settings, StoredRun, begin_run
from sherlock_infer.sherlock import Sherlock
from sherlock_infer.storage.fingerprints import check_rows, mode_fingerprint, model_fingerprint
from sherlock_infer.storage.journal import open_journal
from sherlock_infer.storage.workers import OnProgress, for_each


async def evaluate(
    sherlock: Sherlock,
    rows: Sequence[Row],
    arms: Mapping[str, Arm | Strategy],
    folder: Path,
    *,
    benchmark: str | Benchmark | None = None,
    judge: Model | None = None,
    limit: int | None = None,
    concurrency: int = 1,
    on_progress: OnProgress = lambda done, total: None,
) -> StoredRun:
    """The greedy `direct` arm is always added. Returns the outcomes of the first `limit` rows."""
    rules = benchmark if isinstance(benchmark, Benchmark) else find_benchmark(benchmark)
    every_arm = with_baseline(arms)
    for arm in every_arm.values():
        sherlock.check(Question("?"), arm.strategy)
    rows = [with_labels(row, every_arm[BASELINE].strategy.json_schema) for row in rows]
    chosen = rules.select(rows, limit)
    settings = Settings(
        benchmark=rules.name,
        generator=model_fingerprint(sherlock.generator),
        arms={name: _fingerprint(arm, sherlock) for name, arm in every_arm.items()},
    )
    with open_journal(folder / TRACES_FILE) as journal:
        run = begin_run(folder, settings, sherlock.generator.profile)
        earlier = [outcome for stored in run.outcomes.values() for outcome in stored.values()]
        answered = [(outcome.id, outcome.digest) for outcome in earlier if outcome.trace]
        await asyncio.to_thread(check_rows, folder, answered, rows)

        async def work(row: Row) -> None:
            scorer, answerer = Scorer(rules, row, judge), _Answerer(sherlock, rules, row)
            for stored in run.outcomes.values():
                if row.id in stored:
                    scorer.remember(stored[row.id])
            for name, stored in run.outcomes.items():
                before = outcome = stored.get(row.id)
                if name in every_arm and not (
                    before and before.trace and not before.trace.had_fault
                ):
                    outcome = await answerer.answer(name, every_arm[name])
                if outcome is None:
                    continue
                stored[row.id] = await scorer.scored(outcome)
                if stored[row.id] != before:
                    journal.append(stored[row.id])

        await for_each(chosen, work, concurrency, on_progress)
    outcomes = {
        name: {row.id: stored[row.id] for row in chosen if row.id in stored}
        for name, stored in run.outcomes.items()
    }
    return replace(run, outcomes=outcomes)


def _fingerprint(arm: Arm, sherlock: Sherlock) -> dict[str, Any]:
    generator = replace(sherlock.generator, profile=arm.profile_for(sherlock.generator))
    fields = mode_fingerprint(arm.strategy, sherlock.changed(generator=generator))
    return fields | {"generator": model_fingerprint(generator)} if arm.profile else fields


class _Answerer:
    """Answers one row under each arm that asks. Its images are loaded once, and only if needed."""

    def __init__(self, sherlock: Sherlock, rules: Benchmark, row: Row) -> None:
        self._sherlock = sherlock
        self._rules = rules
        self._row = row
        self._work: SharedWork | None = None

    async def answer(self, name: str, arm: Arm) -> Outcome:
        row = self._row
        outcome = Outcome(
            id=row.id,
            arm=name,
            category=row.category,
            gold=row.answer,
            cluster=self._rules.cluster(row),
            groups=self._rules.groups(row),
            digest=await asyncio.to_thread(lambda: row.digest),
        )
        try:
            if self._work is None:
                question = await self._rules.question(row, self._sherlock)
                await asyncio.to_thread(hash, question.images)  # Off the loop, and off the clock.
                self._work = SharedWork(self._sherlock, question)
            trace = await self._work.run(
                _seeded(replace(arm, strategy=row.strategy(arm.strategy)), row)
            )
            is_cut = (
                trace.attempts[trace.chosen].finish_reason != "stop"
            )  # That is the model's doing.
            outcome.trace = trace if is_cut else check_answered(trace)
        except EngineUnavailable:
            raise  # Every other row would fail too.
        except SherlockError as error:
            outcome.error = str(error)
        return outcome


def _seeded(arm: Arm, row: Row) -> Arm:
    """A seed for each question: with one for all, every question would draw the same luck."""
    seed = zlib.crc32(f"{arm.strategy.seed or 0}:{row.id}".encode())
    given = set(arm.strategy.model_fields_set)  # A seed that is ours may be dropped for a backend.
    fields: dict[str, Any] = dict(arm.strategy) | {"seed": seed}
    return replace(arm, strategy=Strategy.model_construct(_fields_set=given, **fields))
