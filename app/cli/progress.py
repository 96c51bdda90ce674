"""What `batch` and `eval` share: a progress bar, and a run that Ctrl-C ends cleanly."""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import typer
from rich import progress
from rich.console import Console

from sherlock_infer.errors import EngineUnavailable

Result = TypeVar("Result")

_LOG_EVERY_SECONDS = 30
_INTERRUPTED = 130
_RESUME = "Finished work is kept: run the same command again to resume."


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """On stderr. Where that is no terminal, a plain line now and then."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        disable=not console.is_terminal,
        transient=True,
        speed_estimate_period=300,
    )
    task, next_line = bar.add_task(label, total=None), 0.0

    def show(done: int, total: int) -> None:
        nonlocal next_line
        bar.update(task, completed=done, total=total or None)
        if bar.disable and (time.monotonic() >= next_line or done == total):
            next_line = time.monotonic() + _LOG_EVERY_SECONDS
            print(f"{label}: {done}/{total}", file=sys.stderr, flush=True)

    with bar:
        yield show


def run_resumable(work: Coroutine[Any, Any, Result]) -> Result:
    try:
        return asyncio.run(work)
    except KeyboardInterrupt:
        print(f"Stopped. {_RESUME}", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    except EngineUnavailable as error:
        raise EngineUnavailable(f"{error} {_RESUME}") from error
