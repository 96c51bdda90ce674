"""Runs a generator over many questions at once, and keeps every outcome as it arrives."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from pathlib import Path

from sherlock_infer.errors import ContextOverflow, InputError
from sherlock_infer.storage.journal import open_journal, read_journal
from sherlock_infer.storage.workers import for_each
from training.data.examples import Dropped, Example, Unusable
from training.progress import progress


class Collection:
    """The examples that were made from `questions`: all that can be, or the first `wanted`."""

    def __init__(self, folder: Path, questions: Sequence[Example], wanted: int | None) -> None:
        self._kept_file, self.dropped_file = folder / "kept.jsonl", folder / "dropped.jsonl"
        self._questions, self._wanted = questions, wanted or len(questions)
        self._kept = {each.id: each for each in read_journal(self._kept_file, Example)}
        self.dropped = list(read_journal(self.dropped_file, Dropped))

    @property
    def kept(self) -> list[Example]:
        in_order = (self._kept.get(question.id) for question in self._questions)
        return list(filter(None, in_order))[: self._wanted]

    @property
    def untried(self) -> list[Example]:
        tried = self._kept.keys() | {each.id for each in self.dropped}
        return (
            [each for each in self._questions if each.id not in tried] if self._is_short() else []
        )

    async def fill(
        self, make: Callable[[Example], Awaitable[Example]], concurrency: int, label: str
    ) -> None:
        with (
            open_journal(self._kept_file) as kept,
            open_journal(self.dropped_file) as dropped,
            progress(label, len(self._questions), len(self._kept) + len(self.dropped)) as bar,
        ):

            async def work(question: Example) -> None:
                outcome = await _outcome(make, question)
                if isinstance(outcome, Example):
                    self._kept[question.id] = outcome
                    kept.append(outcome)
                else:
                    self.dropped.append(outcome)
                    dropped.append(outcome)
                bar.set_postfix(kept=len(self._kept), dropped=len(self.dropped), refresh=False)
                bar.update()

            await for_each(takewhile(lambda _: self._is_short(), self.untried), work, concurrency)

    def _is_short(self) -> bool:
        return len(self._kept) < self._wanted


async def _outcome(
    make: Callable[[Example], Awaitable[Example]], question: Example
) -> Example | Dropped:
    try:
        return await make(question)
    except Unusable as problem:
        return problem.named(question.id)
    except ContextOverflow:
        return Dropped(id=question.id, reason="over the length limit")
    except InputError as error:
        return Dropped(id=question.id, reason="the model refused it", detail=str(error))
