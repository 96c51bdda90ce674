"""How each named benchmark puts its questions and scores the answers."""

from collections.abc import Sequence

from sherlock_infer.answers import is_right
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.rows import Row


class Benchmark:
    """The rules for a file of your own."""

    name = "custom"
    tolerance = 0.0

    def select(self, rows: Sequence[Row], limit: int | None) -> Sequence[Row]:
        return rows[:limit]

    def prompt(self, row: Row) -> str:
        return row.prompt

    def score(self, row: Row, response: str) -> float | None:
        return float(bool(is_right(response, row.answer, row.prompt, self.tolerance)))

    def groups(self, row: Row) -> dict[str, str]:
        return {}


class ChartQA(Benchmark):
    name = "ChartQA"
    tolerance = 0.05

    def prompt(self, row: Row) -> str:
        return row.prompt + "\nAnswer with a single word or number."


def find_benchmark(name: str | None) -> Benchmark:
    for benchmark in (Benchmark(), ChartQA()):
        if benchmark.name.lower() == (name or "custom").lower():
            return benchmark
    raise InputError(f"There is no benchmark {name!r}.")
