"""An evaluation's report in the terminal."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from sherlock_infer.app.cli.rounds import escaped
from sherlock_infer.evaluation.report import remarks, tables
from sherlock_infer.evaluation.store import PAGE_FILE
from sherlock_infer.evaluation.summary import Summary

_PIPED_WIDTH = 200


def show_scores(summary: Summary, folder: Path) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    is_comparison = "runs" in summary
    for table in tables.comparison_tables(summary) if is_comparison else tables.run_tables(summary):
        console.print(escaped(table.title, "bold"), escaped(table.note, "dim"), sep=". ")
        console.print(_drawn(table))
        console.print()
    for line in [] if is_comparison else remarks.findings(summary):
        console.print(escaped(line))
    for line in remarks.cautions(summary):
        console.print(escaped(line, "yellow"))
    console.print(escaped(f"Report: {folder / PAGE_FILE}"), soft_wrap=True)


def _drawn(table: tables.Table) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        drawn.add_column(escaped(name), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(escaped, row))
    return drawn
