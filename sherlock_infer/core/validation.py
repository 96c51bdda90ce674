"""What is wrong with a request whatever the model, so that it is refused before one loads."""

from sherlock_infer.core.limits import Limits
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.errors import InputError


def check_strategy(strategy: Strategy, limits: Limits, has_verifier: bool) -> None:
    if strategy.needs_verifier and not has_verifier:
        raise InputError(
            "This request needs a second model: start with --verifier-model or --verifier-backend.",
            code="verifier_not_configured",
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
