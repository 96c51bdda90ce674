"""The embedded engine against baseline A, a plain transformers loop that redoes every round."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import workloads
from benchmarks.embedded.sides import Task, Timing, ours, plain_loop
from sherlock_infer import Strategy
from sherlock_infer.connection import DEFAULT_MODEL

Result = TypeVar("Result")

_DIRECT = Strategy(mode="direct", temperature=0, max_tokens=workloads.MAX_TOKENS)
# With no checker, so that it makes the same calls as the loop that it is compared with.
_CORRECT = _DIRECT.model_copy(
    update={"mode": "correct", "rounds": workloads.ROUNDS, "checkers": []}
)
_VOTE = Strategy(mode="vote", seed=0, max_tokens=workloads.MAX_TOKENS)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks embedded", description=__doc__)
    parser.add_argument("data", type=Path, help="questions about charts, in a format of `eval`")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clients", type=int, default=8, help="charts with short answers")
    parser.add_argument("--long", type=int, default=2, help="charts with long answers")
    args = parser.parse_args(argv)
    short = workloads.charts(args.data, args.clients, workloads.SHORT)
    long = workloads.charts(args.data, args.long, workloads.LONG, skip=args.clients)
    with tempfile.TemporaryDirectory() as folder:
        cases = {
            "short answers": short,
            "long answers": long,
            "256-pixel image": [workloads.resized(short[0], 256, Path(folder))],
            "8,000-pixel image": [workloads.resized(short[0], 8000, Path(folder))],
            "half reworded": [workloads.reworded(long[0])],
        }
        corrections = {label: Task(each, _CORRECT) for label, each in cases.items()}
        shared = corrections | {"vote": Task(short[:1], _VOTE)}
        ablations = _ablations(shared)
        own = {f"direct {label}": Task(each, _DIRECT) for label, each in cases.items()}
        own |= {"clients": Task(short, _CORRECT, at_once=True)} | ablations
        fast, memory = _apart(ours, args.model, args.device, shared | own)
        unpacked = {"tuned layers": shared["half reworded"]}
        fast |= _apart(ours, args.model, args.device, unpacked, False)[0]
        plain = _apart(plain_loop, args.model, args.device, shared)
    _print_comparison(list(cases), plain, fast)
    _print_ablations(fast)
    print(f"\nPeak memory of our process: {memory:.2f} GB")


_ABLATED_ON = {
    "image and prefix reuse": "half reworded",
    "tuned layers": "half reworded",
    "speculation": "half reworded",
    "speculation, untrained": "long answers",
    "exact-repeat stop": "long answers",
    "batched samples": "vote",
}


def _ablations(tasks: dict[str, Task]) -> dict[str, Task]:
    changes: dict[str, dict[str, Any]] = {
        "image and prefix reuse": {"levers": {"cache_bytes": 0}},
        "speculation": {"levers": {"speculate": False}},
        "speculation, untrained": {"levers": {"speculate": False}},
        "exact-repeat stop": {"strategy": _CORRECT.model_copy(update={"early_stop": "off"})},
        "batched samples": {"levers": {"max_batch": 1}},
    }
    return {
        lever: replace(tasks[_ABLATED_ON[lever]], **change) for lever, change in changes.items()
    }


def _apart(side: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(side, *arguments).result()


def _print_comparison(labels: list[str], plain: dict[str, Timing], fast: dict[str, Timing]) -> None:
    print(
        "| workload | charts | A's tokens | A, s | ours, s | faster "
        "| our `direct`, s | over `direct` | same text |"
    )
    print("| --- |" + " ---: |" * 8)
    rows = [(label, label) for label in labels] + [("clients", "short answers"), ("vote", "vote")]
    for label, baseline in rows:
        a, b, direct = plain[baseline], fast[label], fast.get(f"direct {label}")
        versus = f"{direct.seconds:.1f} | {b.seconds / direct.seconds:.2f}x" if direct else " | "
        # After an exact repeat, our last text stands for the rounds that were skipped.
        padded = [texts + texts[-1:] * (1 + workloads.ROUNDS - len(texts)) for texts in b.texts]
        same = sum(mine == theirs for mine, theirs in zip(padded, a.texts, strict=True))
        print(
            f"| {label} | {len(a.texts)} | {a.tokens} | {a.seconds:.1f} | {b.seconds:.1f} "
            f"| {a.seconds / b.seconds:.1f}x | {versus} "
            f"| {'sampled' if label == 'vote' else f'{same} of {len(a.texts)}'} |"
        )


def _print_ablations(fast: dict[str, Timing]) -> None:
    print("\n| without | workload | with, s | without, s |\n| --- | --- | ---: | ---: |")
    for lever, label in _ABLATED_ON.items():
        print(f"| {lever} | {label} | {fast[label].seconds:.1f} | {fast[lever].seconds:.1f} |")
