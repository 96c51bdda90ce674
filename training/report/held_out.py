"""Evaluates each checkpoint on the held-out split, and keeps the report and the cards current."""

import asyncio
from dataclasses import replace

from sherlock_infer import Strategy
from sherlock_infer.answers.sections import read_answer
from sherlock_infer.evaluation import (
    BASELINE,
    Row,
    StoredRun,
    evaluate,
    load_run,
    write_comparison,
    write_report,
)
from sherlock_infer.storage.files import write_atomically
from training.progress import progress, say
from training.recipe import Checkpoint, Recipe
from training.report.card import write_card
from training.report.guessing import Guesses, GuessingEngine
from training.report.measures import CORRECTED, Results, compare, measure
from training.report.pages import gains_table, report_page, results_table
from training.report.verdict import verdict

_OWN, _SHARED = "own-drafts", "shared-drafts"


class HeldOut:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._settings = recipe, recipe.settings
        self._folder = recipe.out / "report"
        self._first = self._settings.stages[0]
        self._runs: dict[str, StoredRun] = {}
        self._results = Results()
        self._guesses: Guesses = {}

    def add(self, name: Checkpoint) -> None:
        folder, recipe, results = self._folder / name, self._recipe, self._results
        if not (finished := folder / "finished").exists():
            asyncio.run(self._evaluate(name))
            finished.touch()
        self._runs[name] = own = load_run(folder / _OWN)
        if name in ("base", "plain"):
            results.rivals[name] = measures = measure(own)
        else:
            shared = own if name == self._first else None
            if (folder / _SHARED).exists():
                shared = load_run(folder / _SHARED)
            results.stages[name] = measures = measure(own, shared, self._runs[self._first])
        results.gains = compare(self._runs, list(results.rivals))
        results.serve, results.verdict = verdict(results, self._settings, recipe.out)
        say(f"{name}: {measures.direct} directly, and {measures.corrected} corrected")
        if name != "base":
            write_card(recipe.job(name), recipe.out / name, measures)
        write_comparison({each: self._runs[each] for each in results.measures}, self._folder)
        write_atomically(self._folder / "measures.json", results.model_dump_json(indent=2))
        write_atomically(self._folder / "README.md", report_page(results, self._settings))

    def show(self) -> None:
        say(f"The report is {self._folder / 'README.md'}")
        results = self._results
        print(results_table(results.measures), gains_table(results), results.verdict, sep="\n\n")

    async def _evaluate(self, name: Checkpoint) -> None:
        """A stage corrects its own answers, and also the first stage's, which compare fairly."""
        splits, settings = self._recipe.splits, self._settings
        rows = [
            Row(
                example.id,
                example.question,
                tuple(splits.images / image for image in example.images),
                example.answer or read_answer(example.response),
                json_schema=example.json_schema,
            )
            for example in splits["held_out"]
        ]
        runs = {_OWN: rows}
        if settings.report.shared_drafts and name in settings.stages[1:]:
            answers = self._runs[self._first].outcomes[BASELINE]
            traces = [(row, answers[row.id].trace) for row in rows]
            runs[_SHARED] = [replace(row, draft=x.text) for row, x in traces if x and x.text]
        # All greedy, so that any gain is the correction's and not a change of sampling's.
        corrected = Strategy(
            mode="correct", temperature=0, select="last", rounds=settings.report.rounds
        )
        async with self._recipe.serve(name, judged=True) as (sherlock, judge):
            if name in settings.stages[1:]:  # From the cold start on, each continues the last.
                engine = GuessingEngine(sherlock.generator.engine, self._guesses)
                sherlock.generator = replace(sherlock.generator, engine=engine)
            for kind, asked in runs.items():
                with progress(f"{name}: evaluating {kind}", len(asked)) as bar:
                    run = await evaluate(
                        sherlock,
                        asked,
                        {CORRECTED: corrected},
                        self._folder / name / kind,
                        judge=judge,
                        concurrency=settings.machine.concurrency,
                        on_progress=lambda done, _: bar.update(done - bar.n),
                    )
                write_report(run, asked)
