"""Scores one question's responses: by the rules where they can tell, and else by the judge."""

from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines.model import Model
from sherlock_infer.evaluation.scoring.judge import grade
from sherlock_infer.evaluation.scoring.rules import Benchmark
from sherlock_infer.evaluation.store import Outcome


class Scorer:
    """The judge sees each distinct response once, so equal responses get equal grades."""

    def __init__(self, rules: Benchmark, row: Row, judge: Model | None) -> None:
        self._rules = rules
        self._row = row
        self._judge = judge
        self._grades: dict[str, float | None] = {}

    def remember(self, outcome: Outcome) -> None:
        """Keep stored grades, unless another judge has taken over."""
        if self._judge is None or outcome.judge == self._judge.engine.info.model:
            self._grades |= outcome.grades

    async def scored(self, outcome: Outcome) -> Outcome:
        if outcome.trace is None:
            return outcome.model_copy(update={"score": None if self._rules.needs_judge else 0.0})
        answers = [attempt.answer for attempt in outcome.trace.attempts]
        scores = [await self.score(answer) for answer in answers]
        settled = [0.0 if s is None and not self._rules.needs_judge else s for s in scores]
        grades = {a: self._grades[a] for a in answers if self._grades.get(a) is not None}
        judge = self._judge.engine.info.model if self._judge else outcome.judge
        return outcome.model_copy(
            update={
                "score": settled[outcome.trace.chosen],
                "attempt_scores": settled,
                "unread": scores[outcome.trace.chosen] is None,
                "grades": grades,
                "judge": judge if grades else None,
            }
        )

    async def score(self, response: str) -> float | None:
        """None if neither the rules nor a judge could tell."""
        rules, row = self._rules, self._row
        verdict = rules.is_right(row, response)
        if verdict or (verdict is False and not rules.is_open(row)):
            return float(verdict)
        if self._judge and response not in self._grades:
            self._grades[response] = await grade(
                self._judge, row.prompt, row.answer, response, partial_credit=rules.needs_judge
            )
        graded = self._grades.get(response)
        return 0.0 if graded is None and verdict is False else graded
