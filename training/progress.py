"""Progress on standard error: a bar in a terminal, and a line a minute in a log file."""

import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(
    label: str,
    total: int | None = None,
    done: int = 0,
    *,
    iterable: Iterable[Any] | None = None,
    shown: bool = True,
) -> Any:
    interval = 0.2 if sys.stderr.isatty() else 60
    return tqdm(
        iterable,
        desc=label,
        total=total,
        initial=done,
        disable=not shown,
        mininterval=interval,
        maxinterval=10 * interval,
    )


def say(message: str) -> None:
    printable = "".join(char if char.isprintable() else "?" for char in message)
    tqdm.write(f"{time.strftime('%H:%M:%S')} {printable}", file=sys.stderr)
