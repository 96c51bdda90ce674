"""Which attempt to return. An incomplete attempt never replaces a complete one."""

import re
from collections.abc import Sequence

from sherlock_infer.answers import final_answer, same_answer
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt
from sherlock_infer.method.evidence import answer_groups, is_prose, probability, weight

_SHORT_REPLY_TOKENS = 16


def choose(
    attempts: Sequence[Attempt],
    strategy: Strategy,
    question: str,
    second_opinion: Attempt | None = None,
) -> Attempt:
    complete = [attempt for attempt in attempts if attempt.complete]
    if not complete:
        return next(attempt for attempt in attempts if attempt.finish_reason != "cancelled")
    if strategy.mode == "vote":
        groups = answer_groups(voters(complete, strategy), question)
        return max(groups, key=lambda group: (len(group), weight(group)))[0]
    if strategy.mode == "auto":
        return max(answer_groups(complete, question), key=weight)[0]
    if strategy.select == "last" or complete[-1].passed:
        return complete[-1]
    first = _incumbent(attempts)
    if second_opinion and probability(second_opinion) >= probability(first):
        for revision in reversed(_challengers(first, complete, question)):
            if _sides_with(second_opinion, revision, first, question):
                return revision
    return first


def voters(attempts: Sequence[Attempt], strategy: Strategy) -> Sequence[Attempt]:
    passed = [attempt for attempt in attempts if attempt.passed]
    return passed if strategy.verified_only and passed else attempts


def needs_second_opinion(attempts: Sequence[Attempt], strategy: Strategy, question: str) -> bool:
    """Whether a fresh answer to the plain question could make `guarded` accept a revision."""
    complete = [attempt for attempt in attempts if attempt.complete]
    if strategy.select != "guarded" or not complete or complete[-1].passed:
        return False
    first = _incumbent(attempts)
    if is_greedy(first, strategy) and not _could_be_outdone(first):
        return False
    return bool(_challengers(first, complete, question))


def is_greedy(first: Attempt, strategy: Strategy) -> bool:
    return first.kind == "answer" and strategy.temperature == 0


def _could_be_outdone(greedy: Attempt) -> bool:
    """No answer is likelier than one at a half, and a long sample next to never beats greedy."""
    is_short = greedy.usage.completion_tokens <= _SHORT_REPLY_TOKENS
    return is_short and greedy.logprob is not None and probability(greedy) < 0.5


def _incumbent(attempts: Sequence[Attempt]) -> Attempt:
    """The first attempt with an answer. Cut-off prose has one; cut-off reasoning does not."""
    return next(each for each in attempts if each.complete or (each.answer and not each.sections))


def _challengers(first: Attempt, complete: Sequence[Attempt], question: str) -> list[Attempt]:
    """Revisions with another answer, which no verifier failed and a fresh one could repeat."""
    return [
        revision
        for revision in complete
        if not (revision.review and revision.review.verdict == "no")
        and not is_prose(revision, question)
        and not same_answer(revision.answer, first.answer, question)
    ]


def _sides_with(opinion: Attempt, revision: Attempt, first: Attempt, question: str) -> bool:
    """It gives the revision's answer, or says it in a sentence where the first attempt does not."""
    short = re.escape(final_answer(revision.answer, question) or revision.answer)
    named = re.compile(rf"(?<![\w.,-]){short}(?![.,]?\w)", re.IGNORECASE)
    in_words = bool(named.search(opinion.answer)) and not named.search(first.answer)
    if same_answer(opinion.answer, first.answer, question):
        return False
    return in_words or same_answer(opinion.answer, revision.answer, question)
