"""Reads a verifier's closing line. Anything doubtful is `unknown`, never a pass."""

import re

from sherlock_infer.core.trace import Verdict

_GAP = r"[\s*_`:\"']{0,20}"
_LINE = re.compile(
    rf"(?:verification{_GAP})?is\s+the\s+answer\s+correct{_GAP}"
    rf"(?:\??{_GAP}\(\s*yes\s*/\s*no\s*\){_GAP}\??|\?){_GAP}"
    r"(?:(?:\\boxed\{|\[|answer:\s*)?(yes|no)(?![a-z0-9])(?!\s*(?:/|or\b)))?",
    re.IGNORECASE,
)
_MARKUP = " \t\r\n*_`#.!"


def without_verdicts(draft: str) -> str:
    """The draft as a verifier sees it: a response may not grade itself."""
    return _LINE.sub("[removed]", draft)


def read_verdict(review: str, draft: str = "") -> Verdict:
    lines = list(_LINE.finditer(review))
    if lines and lines[-1][1] and lines[-1][1].lower() == "yes":
        if not _is_quoted(lines[-1], draft):
            return "yes"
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
