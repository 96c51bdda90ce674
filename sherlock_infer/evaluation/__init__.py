"""Runs modes over a file of questions, stores every trace, and reports what each mode is worth."""

from sherlock_infer.evaluation.arms import BASELINE, Arm, parse_arms
from sherlock_infer.evaluation.benchmarks import find_benchmark
from sherlock_infer.evaluation.rows import Row, read_rows
from sherlock_infer.evaluation.runner import evaluate
from sherlock_infer.evaluation.store import Outcome, StoredRun, load_run

__all__ = [
    "BASELINE",
    "Arm",
    "Outcome",
    "Row",
    "StoredRun",
    "evaluate",
    "find_benchmark",
    "load_run",
    "parse_arms",
    "read_rows",
]
