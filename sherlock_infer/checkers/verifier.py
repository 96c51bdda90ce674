"""A second model's review. Any verdict that is doubtful is `unknown`, never a pass."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from sherlock_infer.answers.thinking import split_thinking, without_box_tokens
from sherlock_infer.checkers import Report
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding, Review, Verdict
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import EngineError, InputError
from sherlock_infer.profiles import prompts

_GAP = r"[\s*_`:\"']{0,20}"
_LINE = re.compile(
    rf"(?:verification{_GAP})?is\s+the\s+answer\s+correct{_GAP}"
    rf"(?:\??{_GAP}\(\s*yes\s*/\s*no\s*\){_GAP}\??|\?){_GAP}"
    r"(?:(?:\\boxed\{|\[|answer:\s*)?(yes|no)(?![a-z0-9])(?!\W*(?:/|(?:or|and|&) (?:yes|no)\b)))?",
    re.IGNORECASE,
)
_MARKUP = " \t\r\n*_`#.!"
_HARMLESS = re.compile(r"\b(?:no|without(?: any)?) (?:errors?|mistakes?|issues?|problems?)\b", re.I)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:no|not|nope|wait|actually|but|however|(?:al)?though|except|unless|if|wrong|incorrect"
    r"|false|mistaken?|errors?|misreads?|should|instead|retract|take (?:that|it) back|correction"
    r"|on (?:reflection|second|closer)|scratch|maybe|perhaps|probably"
    r"|partl?y|partially|unsure|mostly"
    r"|largely|nearly|almost|apart|aside|other than|oops|sorry|hmm+|rather|only)\b"
    r"|n['\u2019]t\b|\?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Verifier:
    model: Model
    judges: bool = True
    """A critic only comments."""

    async def check(
        self, attempt: Attempt, question: Question, session: Session, on_text: Callable[[str], None]
    ) -> Report:
        build = prompts.verifier_prompt if self.judges else prompts.critic_prompt
        prompt = build(self.model.profile, question, without_verdicts(attempt.text))
        sampling = Sampling(self.model.profile.max_tokens)  # No stop text: it quotes drafts.
        review, started = Review(), time.perf_counter()
        try:
            reply = await complete(self.model.engine, prompt, sampling, session, on_text)
        except (EngineError, InputError) as error:
            review.error = str(error)
        else:
            review.critique = without_box_tokens(split_thinking(reply.text)[1])
            review.usage = reply.usage
            if self.judges and reply.finish_reason == "stop":
                review.verdict = read_verdict(review.critique, attempt.text)
        review.seconds = time.perf_counter() - started
        return Report([Finding.of_review(review)], review)


def without_verdicts(draft: str) -> str:
    """The draft as a verifier sees it: a response may not grade itself."""
    return _LINE.sub("[removed]", draft)


def read_verdict(review: str, draft: str = "") -> Verdict:
    lines = list(_LINE.finditer(review))
    if lines and lines[-1][1] and lines[-1][1].lower() == "yes":
        if not _is_quoted(lines[-1], draft):
            afterthought = _HARMLESS.sub("", review[lines[-1].end() :])
            return "unknown" if _SECOND_THOUGHTS.search(afterthought) else "yes"
        lines.pop()
    return "no" if lines and (lines[-1][1] or "").lower() == "no" else "unknown"


def _is_quoted(line: re.Match[str], draft: str) -> bool:
    """If the draft passes itself, only a closing line that stands alone is trusted."""
    twins = [own for own in _LINE.finditer(draft) if (own[1] or "").lower() == "yes"]
    if not twins:
        return False
    before = line.string[: line.start()]
    lead_in = before.rstrip(_MARKUP)
    shares_its_line = bool(before.rpartition("\n")[2].strip(_MARKUP))
    is_followed = bool(line.string[line.end() :].strip(_MARKUP))
    contexts = [draft[: own.start()].rstrip(_MARKUP)[-30:] for own in twins]
    is_echo = any(context and lead_in.endswith(context) for context in contexts)
    return shares_its_line or is_followed or is_echo or lead_in.endswith(":")
