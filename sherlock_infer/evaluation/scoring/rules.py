"""Which rows are asked, how they are put, and how they are scored, unless a benchmark differs."""

from collections.abc import Sequence

from sherlock_infer.answers import is_right
from sherlock_infer.answers.values import is_quantity
from sherlock_infer.core.question import Question
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.scoring.fields import field_scores
from sherlock_infer.schemas.reading import fields_in, json_within
from sherlock_infer.sherlock import Sherlock


class Benchmark:
    """The plain rules, which are also those of a multiple-choice benchmark."""

    tolerance = 0.0
    needs_judge = False
    columns: tuple[str, ...] = ()

    def __init__(self, name: str, alias: str = "", file: str = "") -> None:
        self.name = name
        self.file = file or name
        """VLMEvalKit's name for it."""
        self.alias = alias or name.lower()

    def select(self, rows: Sequence[Row], limit: int | None = None) -> list[Row]:
        """The first `limit` questions. Rows that are scored together count as one."""
        for row in rows:
            if row.problem:
                raise InputError(row.problem)
        rows = [row for row in rows if self.includes(row)]
        if not rows:
            raise InputError(f"There is no question that {self.name} scores.")
        for row in rows:
            self.check(row)
        kept = set(list(dict.fromkeys(map(self.cluster, rows)))[:limit])
        return [row for row in rows if self.cluster(row) in kept]

    def check(self, row: Row) -> None:
        for column in ("answer", *self.columns):
            if not (row.answer if column == "answer" else row.extra.get(column)):
                raise InputError(f"Question {row.id!r} has no `{column}`.")

    def includes(self, row: Row) -> bool:
        return True

    async def question(self, row: Row, sherlock: Sherlock) -> Question:
        return await row.load(sherlock)

    def is_right(self, row: Row, response: str) -> bool | None:
        """None where the rules can read no answer."""
        if fields := field_scores(response, row.answer):
            return all(fields.values()) if fields_in(json_within(response)) else None
        verdicts = {
            is_right(response, gold, row.prompt, self.tolerance) for gold in self.golds(row)
        }
        return True if True in verdicts else (False if False in verdicts else None)

    def golds(self, row: Row) -> list[str]:
        return row.answer.split("<OR>")

    def is_open(self, row: Row) -> bool:
        """Whether other words may mean the same as the answer, which only a judge can tell."""
        closed = row.answer.lower() in ("yes", "no", "true", "false") or is_quantity(row.answer)
        return not (closed or row.choices or fields_in(row.answer))

    def cluster(self, row: Row) -> str:
        """Rows of one cluster are kept together, and resampled together for intervals."""
        return row.id

    def groups(self, row: Row) -> dict[str, str]:
        """The row's group in each tally. A group is right if all of its rows are, and the
        benchmark's score is the mean of its tallies."""
        return {}
