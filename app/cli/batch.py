"""`sherlock-infer batch`: a folder or a file of questions in, a file of results out."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from sherlock_infer.app.cli.options import PagesOption, expand
from sherlock_infer.app.cli.progress import progress_bar, run_resumable
from sherlock_infer.app.cli.rounds import escaped
from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.validation import check_strategy
from sherlock_infer.errors import InputError
from sherlock_infer.media.choice import Pages

if TYPE_CHECKING:
    from sherlock_infer.batch import BatchReport

_FAILURES_SHOWN = 5
_FOR_A_SCHEMA = "Read these fields from the document."


@expand("engine", EngineOptions, "Engine")
@expand("strategy", Strategy, "Strategy")
def batch(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="IN",
            help="A folder of images and PDFs, or a table with `question` and `image`.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Argument(
            metavar="OUT", help="A .csv for a spreadsheet, or a .jsonl with whole results."
        ),
    ],
    engine: EngineOptions,
    strategy: Strategy,
    question: Annotated[
        str,
        typer.Option(
            envvar="SHERLOCK_QUESTION", help="Asked of each file, or of each row that has none."
        ),
    ] = "",
    pages: PagesOption = None,
    concurrency: Annotated[
        int, typer.Option(envvar="SHERLOCK_CONCURRENCY", min=1, max=4096, help="Rows at once.")
    ] = 8,
) -> None:
    """Answer every file of a folder, or row of a table. Run it again to resume or to retry."""
    from sherlock_infer.batch import check_output, journal_of, run_batch
    from sherlock_infer.datasets.folders import read_folder
    from sherlock_infer.datasets.reading import read_rows
    from sherlock_infer.datasets.recordings import recording_at

    check_strategy(strategy, engine, engine.checker_names)
    Pages.of(pages)
    console = Console(stderr=True, soft_wrap=True)
    if not source.exists():
        raise InputError(f"There is no file or folder {source}.")
    if output.exists() and output.samefile(source):
        raise InputError("The output would overwrite the input.")
    skipped: list[Path] = []
    if not source.is_dir() or recording_at(source):
        rows = read_rows(source, question.strip())
    elif question.strip() or strategy.json_schema:
        rows, skipped = read_folder(source, question.strip() or _FOR_A_SCHEMA)
    else:
        raise InputError("A folder needs --question, which is asked of each file.")
    rows = [replace(row, pages=row.pages or pages) for row in rows]
    check_output(output)
    own = {output.resolve(), journal_of(output).resolve()}
    if names := [str(each.relative_to(source)) for each in skipped if each.resolve() not in own]:
        shown = ", ".join(names[:_FAILURES_SHOWN]) + ", ..." * (len(names) > _FAILURES_SHOWN)
        console.print(escaped(f"Skipped {len(names)}, not images or PDFs: {shown}", "yellow"))

    async def work() -> "BatchReport":
        async with connect(engine) as sherlock:
            with progress_bar(escaped(source.name).plain) as show:
                return await run_batch(
                    sherlock, rows, strategy, output, concurrency=concurrency, on_progress=show
                )

    report = run_resumable(work())
    for failure in report.failed[:_FAILURES_SHOWN]:
        console.print(escaped(f"Failed: {failure.id}: {failure.error}", "yellow"))
    resumed = f" ({report.resumed} in an earlier run)" if report.resumed else ""
    review = f", {report.for_review} to review" if report.for_review else ""
    console.print(
        escaped(
            f"{report.answered} answered{resumed}{review}, {len(report.failed)} failed: {output}"
        )
    )
    if not report.answered:
        raise typer.Exit(1)
