"""Evaluates every stage on the held-out split, and writes the report and the model cards."""

import asyncio
from dataclasses import replace
from pathlib import Path

from sherlock_infer import Strategy
from sherlock_infer.answers.sections import read_answer
from sherlock_infer.evaluation import (
    BASELINE,
    Row,
    evaluate,
    load_run,
    write_comparison,
    write_report,
)
from sherlock_infer.storage.files import write_atomically
from training.progress import progress, say
from training.recipe import Recipe
from training.report.card import write_card
from training.report.measures import CORRECTED, Results, measure
from training.report.pages import report_page, results_table
from training.serving import open_judge, serve
from training.settings import Stage

_OWN, _SHARED = "own-drafts", "shared-drafts"
# All greedy, so that any gain is the correction's and not a change of sampling's.
_ARMS = {CORRECTED: Strategy(mode="correct", temperature=0, select="last")}


def report(recipe: Recipe) -> None:
    folder, stages = recipe.out / "report", recipe.settings.stages
    results = Results()
    for stage in stages:
        if not (finished := folder / stage / "finished").exists():
            asyncio.run(_evaluate(recipe, stage, folder))
            finished.touch()
        first = load_run(folder / stages[0] / _OWN)
        shared = first if stage == stages[0] else load_run(folder / stage / _SHARED)
        results.stages[stage] = measure(load_run(folder / stage / _OWN), shared, first)
        write_card(recipe.job(stage), recipe.out / stage, results.stages[stage])
    write_comparison({stage: load_run(folder / stage / _OWN) for stage in stages}, folder)
    write_atomically(folder / "measures.json", results.model_dump_json(indent=2))
    write_atomically(folder / "README.md", report_page(results))
    print(results_table(results.stages))
    say(f"The report is {folder / 'README.md'}")


async def _evaluate(recipe: Recipe, stage: Stage, folder: Path) -> None:
    """Each stage corrects its own answers, and also the first stage's, which compare fairly."""
    splits, machine, first = recipe.splits, recipe.settings.machine, recipe.settings.stages[0]
    rows = [
        Row(
            example.id,
            example.question,
            tuple(splits.images / name for name in example.images),
            read_answer(example.response),
        )
        for example in splits["held_out"]
    ]
    runs = {_OWN: rows}
    if stage != first:
        answers = load_run(folder / first / _OWN).outcomes[BASELINE]
        traces = [(row, answers[row.id].trace) for row in rows]
        runs[_SHARED] = [replace(row, draft=one.text) for row, one in traces if one and one.text]
    async with (
        serve(recipe.out / stage, recipe.settings, recipe.vllm) as sherlock,
        open_judge(recipe.settings) as judge,
    ):
        for name, asked in runs.items():
            with progress(f"{stage}: evaluating {name}", len(asked)) as bar:
                run = await evaluate(
                    sherlock,
                    asked,
                    _ARMS,
                    folder / stage / name,
                    judge=judge,
                    concurrency=machine.concurrency,
                    on_progress=lambda done, _: bar.update(done - bar.n),
                )
            write_report(run, asked)
