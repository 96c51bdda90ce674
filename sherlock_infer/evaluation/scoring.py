"""Scores one question's responses by the benchmark's rules."""

from sherlock_infer.evaluation.benchmarks import Benchmark
from sherlock_infer.evaluation.rows import Row
from sherlock_infer.evaluation.store import Outcome
from sherlock_infer.model import Model


class Scorer:
    def __init__(self, rules: Benchmark, row: Row, judge: Model | None) -> None:
        self._rules = rules
        self._row = row

    async def scored(self, outcome: Outcome) -> Outcome:
        if outcome.trace is None:
            return outcome.model_copy(update={"score": 0.0})
        scores = [
            self._rules.score(self._row, each.answer) or 0.0 for each in outcome.trace.attempts
        ]
        fields = {"score": scores[outcome.trace.chosen], "attempt_scores": scores}
        return outcome.model_copy(update=fields)
