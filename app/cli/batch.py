"""`sherlock-infer batch`: a file of questions in, a file of results out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from sherlock_infer.app.cli.options import expand
from sherlock_infer.app.cli.progress import progress_bar, run_resumable
from sherlock_infer.app.cli.rounds import escaped
from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.validation import check_strategy
from sherlock_infer.errors import InputError

if TYPE_CHECKING:
    from sherlock_infer.batch import BatchReport

_FAILURES_SHOWN = 5


@expand("engine", EngineOptions, "Engine")
@expand("strategy", Strategy, "Strategy")
def batch(
    source: Annotated[
        Path,
        typer.Argument(metavar="IN", help="JSONL, CSV, TSV or Parquet: `question` and `image`."),
    ],
    output: Annotated[Path, typer.Argument(metavar="OUT.jsonl", help="One result for each row.")],
    engine: EngineOptions,
    strategy: Strategy,
    concurrency: Annotated[
        int, typer.Option(envvar="SHERLOCK_CONCURRENCY", min=1, max=4096, help="Rows at once.")
    ] = 8,
) -> None:
    """Answer every row of a file. Run it again to resume, or to retry the rows that failed."""
    from sherlock_infer.batch import run_batch
    from sherlock_infer.evaluation import read_rows

    check_strategy(strategy, engine, engine.checker_names)
    rows = read_rows(source)
    if output.exists() and output.samefile(source):
        raise InputError("The output would overwrite the input.")

    async def work() -> "BatchReport":
        async with connect(engine) as sherlock:
            with progress_bar(escaped(source.name).plain) as show:
                return await run_batch(
                    sherlock, rows, strategy, output, concurrency=concurrency, on_progress=show
                )

    report, console = run_resumable(work()), Console(stderr=True, soft_wrap=True)
    for failure in report.failed[:_FAILURES_SHOWN]:
        console.print(escaped(f"Failed: {failure.id}: {failure.error}", "yellow"))
    resumed = f" ({report.resumed} in an earlier run)" if report.resumed else ""
    console.print(
        escaped(f"{report.answered} answered{resumed}, {len(report.failed)} failed: {output}")
    )
    if not report.answered:
        raise typer.Exit(1)
