"""What is wrong with a request whatever the model, so that it is refused before one loads."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from sherlock_infer.core.limits import Limits
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import EngineError, InputError, SherlockError


def check_strategy(strategy: Strategy, limits: Limits, checkers: Collection[str]) -> None:
    if strategy.needs_verifier and "verifier" not in checkers:
        raise InputError(
            "This request needs a second model: start with --verifier-model or --verifier-backend.",
            code="verifier_not_configured",
        )
    for name in strategy.checkers or ():
        if name not in (*checkers, "schema"):
            raise InputError(
                f"There is no checker `{name[:100]}`. This server has: {', '.join(checkers)}.",
                param="checkers",
            )
    for name in {"rounds", "samples"} & strategy.model_fields_set:
        limits.check(name, getattr(strategy, name))


def check_question(question: Question, strategy: Strategy) -> None:
    if not (question.text.strip() or question.images):
        raise InputError("The question is empty.", param="question")
    if question.draft is not None and not question.draft.strip():
        raise InputError("The draft is empty.", param="draft")
    if question.draft is not None and strategy.mode == "vote":
        raise InputError("`vote` does not correct a draft: use `correct`.", param="draft")


def check_answered(trace: Trace) -> Trace:
    """Nobody sees a batch's replies as they come, so an empty one must not pass for an answer."""
    if trace.answer:
        return trace
    is_cut = trace.attempts[trace.chosen].finish_reason == "length"
    cause = "ran out of tokens before its answer (--max-tokens)" if is_cut else "gave no answer"
    raise EngineError(f"The model {cause}.", code="empty_response")


@contextmanager
def explained(
    kind: type[SherlockError], where: str = "", name_of: Callable[[str], str] = str
) -> Iterator[None]:
    """Turns pydantic's error into one of ours, which names the first field at fault."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(str(step) for step in problem["loc"] if "[" not in str(step))
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            message = "There is no such setting"
        raise kind(f"{where}{name_of(field) + ': ' if field else ''}{message}.") from error
