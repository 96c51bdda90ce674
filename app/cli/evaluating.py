"""The work of `sherlock-infer eval`: find the data, open the models, run, and report."""

from contextlib import AsyncExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import typer

from sherlock_infer.app.cli.evaluate import EvalOptions
from sherlock_infer.app.cli.progress import progress_bar, run_resumable
from sherlock_infer.app.cli.scores import show_scores
from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.core.strategy import Options
from sherlock_infer.core.validation import check_strategy
from sherlock_infer.datasets import downloads
from sherlock_infer.datasets.recordings import recording_at
from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError, SetupError
from sherlock_infer.evaluation import (
    Arm,
    StoredRun,
    parse_arms,
    read_rows,
    runner,
    write_comparison,
    write_report,
)
from sherlock_infer.evaluation.fragility import probe_fragility
from sherlock_infer.evaluation.scoring import benchmarks
from sherlock_infer.evaluation.scoring.fields import with_labels
from sherlock_infer.evaluation.scoring.rules import Benchmark
from sherlock_infer.evaluation.store import check_folder
from sherlock_infer.media.choice import Pages
from sherlock_infer.sherlock import Sherlock

_REPORT_NEEDS = ("jinja2", "matplotlib", "scipy")
_REMOTE_CONCURRENCY = 16
Datasets = dict[Benchmark, list[Row]]


def evaluate_and_report(
    data: str, out: Path, settings: EvalOptions, options: Options, engine: EngineOptions
) -> None:
    if missing := [name for name in _REPORT_NEEDS if not find_spec(name)]:
        raise SetupError(f"The report needs {', '.join(missing)}, which this environment lacks.")
    if settings.fragility and not (settings.judge_model or settings.judge_backend):
        raise InputError("--fragility needs --judge-model or --judge-backend to falsify a step.")
    is_chosen = options.json_schema is None or "modes" in settings.model_fields_set
    arms = parse_arms(settings.modes if is_chosen else "auto", options)
    for arm in arms.values():
        check_strategy(arm.strategy, engine, engine.checker_names)
    Pages.of(settings.pages)
    datasets = _datasets(data, settings)
    for benchmark, rows in datasets.items():
        rows[:] = [with_labels(row, options.json_schema) for row in rows]
        benchmark.select(rows)  # Bad data is refused before a model loads.
    check_folder(out, of_several=len(datasets) > 1)
    runs = run_resumable(_run(datasets, arms, out, settings, engine))
    summaries = [write_report(runs[each.name], rows) for each, rows in datasets.items()]
    show_scores(write_comparison(runs, out, mean=True) if len(runs) > 1 else summaries[0], out)
    if all(arm["failed"] == arm["n"] for each in summaries for arm in each["modes"].values()):
        raise typer.Exit(1)


def _datasets(data: str, settings: EvalOptions) -> Datasets:
    is_own = Path(data).is_file() or recording_at(Path(data))
    names = [] if is_own else data.split(",")
    named = benchmarks.PAPER if names == ["paper"] else list(map(benchmarks.named_benchmark, names))
    if not named or None in named:
        if not is_own:
            known = ", ".join(each.alias for each in benchmarks.NAMED)
            raise InputError(f"{data} is not a file, and not one of paper, {known}.")
        # VLMEvalKit's files are known by their names.
        by_name = benchmarks.named_benchmark(Path(data).stem) if data.endswith(".tsv") else None
        benchmark = benchmarks.find_benchmark(
            settings.benchmark or (by_name.name if by_name else None)
        )
        rows = read_rows(data, settings.question)
        return {benchmark: [replace(row, pages=row.pages or settings.pages) for row in rows]}
    if settings.benchmark:
        raise InputError("--benchmark is for a file: a named benchmark has its own rules.")
    datasets = {}
    for benchmark in filter(None, named):
        with progress_bar(f"Downloading {benchmark.name}, MB") as show:
            file = downloads.benchmark_file(benchmark.file, settings.benchmark_mirror, show)
        datasets[benchmark] = read_rows(file)
    return datasets


async def _run(
    datasets: Datasets,
    arms: dict[str, Arm],
    out: Path,
    settings: EvalOptions,
    engine: EngineOptions,
) -> dict[str, StoredRun]:
    # Side by side on the embedded engine, questions would add to each other's seconds.
    is_remote = engine.backend or engine.engine == "vllm"
    concurrency, runs = settings.concurrency or (_REMOTE_CONCURRENCY if is_remote else 1), {}
    async with AsyncExitStack() as stack:
        sherlock = await stack.enter_async_context(connect(engine))
        judge = await _judge(stack, sherlock, settings, engine)
        for benchmark, rows in datasets.items():
            label = "Questions" if benchmark is benchmarks.CUSTOM else benchmark.name
            with progress_bar(label) as show:
                run = runs[benchmark.name] = await runner.evaluate(
                    sherlock,
                    rows,
                    arms,
                    out / benchmark.name if len(datasets) > 1 else out,
                    benchmark=benchmark.name,
                    judge=judge,
                    limit=settings.limit,
                    concurrency=concurrency,
                    on_progress=show,
                )
            if settings.fragility and judge:
                with progress_bar("Fragility probe") as show:
                    await probe_fragility(
                        sherlock, judge, run, rows, concurrency=concurrency, on_progress=show
                    )
    return runs


async def _judge(
    stack: AsyncExitStack, sherlock: Sherlock, settings: EvalOptions, engine: EngineOptions
) -> Model | None:
    if "self" in (settings.judge_model, *settings.judge_backend):
        return sherlock.generator
    if not (settings.judge_model or settings.judge_backend):
        return None
    options = EngineOptions(
        model=settings.judge_model,
        backend=settings.judge_backend,
        backend_api_key=settings.judge_api_key,
        device=engine.device,
        dtype=engine.dtype,
    )
    return (await stack.enter_async_context(connect(options))).generator
