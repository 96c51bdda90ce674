"""What `batch` and `eval` themselves cost, before a scripted backend that answers at once."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = Path(sys.executable).with_name("sherlock-infer")
_RUNS = {
    "batch": ["batch", "rows.jsonl", "out.jsonl", "--mode", "correct", "--checkers", "none"],
    "eval": [
        "eval",
        "rows.jsonl",
        "--modes",
        "direct,correct",
        "--out",
        "report",
        "--checkers",
        "none",
    ],
}


def measure(rows: int, url: str) -> None:
    image = ROOT / "app/playground/examples/sales.png"
    records = ({"question": f"Bar {n}?", "image": str(image), "answer": n} for n in range(rows))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
        for name, arguments in _RUNS.items():
            command = [str(COMMAND), *arguments, "--backend", url]
            first, again = seconds_of(command, folder), seconds_of(command, folder)
            print(f"{name}, {rows} rows: {first:.1f} s; run again when finished: {again:.1f} s")


def seconds_of(command: list[str], folder: Path | str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


@contextmanager
def scripted_backend() -> Iterator[str]:
    """Its URL."""
    command = [sys.executable, "-m", "tests.fake_backend"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as backend:
        try:
            assert backend.stdout is not None
            yield backend.stdout.readline().strip()
        finally:
            backend.kill()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks evaluation", description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000])
    sizes = parser.parse_args(argv).rows
    with scripted_backend() as url:
        for rows in sizes:
            measure(rows, url)
