"""Writes summary.json and report.html. What draws them is imported only when it is needed."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from sherlock_infer.datasets.rows import Row
from sherlock_infer.evaluation.store import PAGE_FILE, SUMMARY_FILE, StoredRun
from sherlock_infer.evaluation.summary import Summary, mean_of, summarize
from sherlock_infer.storage.files import write_atomically


def write_report(run: StoredRun, rows: Sequence[Row] = ()) -> Summary:
    """With `rows`, the page shows the images of the answers that changed."""
    from sherlock_infer.evaluation.report.page import run_page

    summary = summarize(run)
    _write(run.folder, summary, run_page(summary, run, rows))
    return summary


def write_comparison(runs: Mapping[str, StoredRun], folder: Path, *, mean: bool = False) -> Summary:
    """One page over several runs: checkpoints on one file, or with `mean` several benchmarks."""
    from sherlock_infer.evaluation.report.page import comparison_page

    summaries = {name: summarize(run) for name, run in runs.items()}
    modes = mean_of(summaries.values()) if mean else {}
    summary = {"format_version": 1, "modes": modes, "runs": summaries}
    _write(folder, summary, comparison_page(summary))
    return summary


def _write(folder: Path, summary: Summary, page: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / SUMMARY_FILE, json.dumps(summary, indent=2) + "\n")
    write_atomically(folder / PAGE_FILE, page)
