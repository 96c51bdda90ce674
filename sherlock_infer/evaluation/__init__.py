"""Runs modes over a file of questions, stores every trace, and reports what each mode is worth."""

from sherlock_infer.datasets.reading import read_rows
from sherlock_infer.datasets.rows import Row
from sherlock_infer.evaluation.arms import BASELINE, Arm, parse_arms
from sherlock_infer.evaluation.report import write_comparison, write_report
from sherlock_infer.evaluation.runner import evaluate
from sherlock_infer.evaluation.store import Outcome, StoredRun, load_run
from sherlock_infer.evaluation.summary import summarize

__all__ = [
    "BASELINE",
    "Arm",
    "Outcome",
    "Row",
    "StoredRun",
    "evaluate",
    "load_run",
    "parse_arms",
    "read_rows",
    "summarize",
    "write_comparison",
    "write_report",
]
