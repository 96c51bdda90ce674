"""Users' own checkers: a function of the answer and the question."""

import asyncio
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sherlock_infer.checkers import Report
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding
from sherlock_infer.engines import Session
from sherlock_infer.errors import SetupError, SherlockError

CheckFunction = Callable[..., Any]
_RESERVED = ("verifier", "text", "schema", "none")


@dataclass(frozen=True)
class CustomChecker:
    name: str
    function: CheckFunction
    takes_question: bool

    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        arguments = (attempt.answer, question) if self.takes_question else (attempt.answer,)
        result = await asyncio.to_thread(self.function, *arguments)
        result = await result if inspect.isawaitable(result) else result
        match result:
            case tuple((bool(passed), str(note))):
                result = Finding(verdict="yes" if passed else "no", note=note)
        results = result if isinstance(result, list | tuple) else [result]
        return Report([self._finding(each) for each in results or [None]])

    def _finding(self, result: object) -> Finding:
        if isinstance(result, Finding):
            return result.model_copy(update={"checker": self.name})
        if result is None or (isinstance(result, str) and not result.strip()):
            return Finding(checker=self.name)
        if isinstance(result, str):
            return Finding(checker=self.name, verdict="no", note=result)
        if result not in (True, False):  # NumPy's booleans are equal to these.
            raise SherlockError(
                f"it gave a {type(result).__name__}, not a boolean, string or Finding."
            )
        note = "" if result else f"The answer fails the check {self.name}."
        return Finding(checker=self.name, verdict="yes" if result else "no", note=note)


def load_checkers(sources: list[str | CheckFunction]) -> dict[str, CustomChecker]:
    """Each is a function, or `module:name`, which is also looked for in the current folder."""
    checkers: dict[str, CustomChecker] = {}
    for source in sources:
        function = imported(source, "--checker") if isinstance(source, str) else source
        name = getattr(function, "__name__", type(function).__name__)
        name = source.rpartition(":")[2] if isinstance(source, str) else name
        name = f"checker_{len(checkers) + 1}" if name == "<lambda>" else name
        if name in (*_RESERVED, *checkers):
            raise SetupError(f"There is already a checker named `{name}`. Rename yours.")
        try:
            parameters = inspect.signature(function).parameters.values()
            takes_question = any(
                each.name == "question" or each.default is each.empty
                for each in list(parameters)[1:2]
            )
            inspect.signature(function).bind(*[None] * (1 + takes_question))
        except (TypeError, ValueError) as error:
            raise SetupError(
                f"Checker `{name}` must be a function of (answer) or (answer, question)."
            ) from error
        checkers[name] = CustomChecker(name, function, takes_question)
    return checkers


def imported(source: str, option: str) -> Any:
    if ":" not in source:
        raise SetupError(f"{option} {source}: write it as module:name, such as checks:adds_up.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # Last, so that no file there can stand in for a library.
    try:
        return resolve_name(source.replace(".py:", ":").replace("/", ".").lstrip("."))
    except Exception as error:  # Importing runs the user's code.
        raise SetupError(f"{option} {source}: {type(error).__name__}: {error}") from error
