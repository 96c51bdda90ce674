"""Attempts, reviews and results as terminal text. A model's words enter only through `escaped`."""

import re
from difflib import SequenceMatcher

from rich.text import Text

from sherlock_infer.answers import sections
from sherlock_infer.app import wording
from sherlock_infer.core.trace import Attempt, AttemptKind, Finding, Review, Trace, Usage

# What a terminal would obey, or use to reorder a line, instead of showing.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"\S+\s*")
_FIRST_TAG = re.compile(f"<(?:{'|'.join(sections.NAMES).upper()})>")
_VERDICT_STYLES = {"yes": "bold green", "no": "bold red", "unknown": "bold yellow"}


def escaped(text: str, style: str = "") -> Text:
    """Never read as markup, and with control characters spelled out."""
    lines = text.replace("\r\n", "\n")
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], lines), style)


def title(index: int, round: int, kind: AttemptKind) -> str:
    if kind == "sample":
        return f"Sample {index + 1}"
    place = "Second opinion" if kind == "second_opinion" else f"Round {round}"
    return f"{place}: {wording.KINDS[kind]}"


def sectioned(text: str, draft: str | None = None) -> Text:
    """Each section under its name, marked up with what changed since `draft`."""
    before = None if draft is None else _parts(draft)
    shown = []
    for name, body in (dict.fromkeys(before or (), "") | _parts(text)).items():
        label = Text(f"{name.capitalize()}: " if name else "", "bold")
        words = escaped(body) if before is None else word_diff(before.get(name, ""), body)
        shown.append(Text.assemble(label, words))
    return Text("\n").join(shown)


def word_diff(old: str, new: str) -> Text:
    before, after = _WORD.findall(old), _WORD.findall(new)
    matcher = SequenceMatcher(None, old.split(), new.split())
    diff = Text()
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        if change in ("delete", "replace"):
            gap = " " if diff and not diff.plain[-1].isspace() else ""
            diff += Text.assemble(
                gap, escaped("".join(before[start:end]).rstrip(), "red strike"), " "
            )
        style = "" if change == "equal" else "green underline"
        words = "".join(after[new_start:new_end])
        diff += escaped(words.rstrip(), style) + escaped(words[len(words.rstrip()) :])
    return diff


def attempt_block(index: int, attempt: Attempt, previous: Attempt | None = None) -> Text:
    draft = (
        previous.text if previous and attempt.kind == "correction" and not attempt.fresh else None
    )
    notes = [
        wording.NOTES["fresh"] if attempt.fresh else "",
        "" if attempt.kind == "draft" else _cost(attempt.usage, attempt.seconds),
        wording.FINISH_REASONS[attempt.finish_reason],
        "unchanged" if draft == attempt.text else "",
    ]
    heading = _heading(title(index, attempt.round, attempt.kind), "bold cyan", notes)
    return Text.assemble(heading, sectioned(attempt.text, draft), "\n")


def review_block(index: int, attempt: Attempt, review: Review) -> Text:
    notes = [_name(index, attempt), _cost(review.usage, review.seconds)]
    heading = _heading(wording.VERDICTS[review.verdict], _VERDICT_STYLES[review.verdict], notes)
    body = f"The review failed: {review.error}" if review.error else review.critique
    return Text.assemble(heading, escaped(body, "italic"), "\n")


def finding_line(finding: Finding) -> Text:
    title = f"Checker {finding.checker} {wording.FINDINGS[finding.verdict]}"
    field = f" ({finding.field})" if finding.field else ""
    boxes = "".join(f" [{', '.join(map(str, each.box))}]" for each in finding.regions[:3])
    return Text.assemble(
        escaped(title + field, _VERDICT_STYLES[finding.verdict]),
        escaped(f": {finding.note}" if finding.note else ""),
        (boxes, "dim"),
        "\n",
    )


def result_block(trace: Trace) -> Text:
    """Ends with the answer, so that `tail` finds it."""
    chosen, last = trace.attempts[trace.chosen], trace.attempts[-1]
    is_single = len(trace.attempts) == 1 and trace.stop_reason == "max_rounds"
    why = wording.NOTES["single"] if is_single else wording.STOP_REASONS[trace.stop_reason]
    lines = [f"Stopped because {why} ({trace.stop_reason})."]
    if last.kind == "correction" and last.complete and last.answer != chosen.answer:
        lines.append(wording.NOTES["guarded"])
    if trace.tally:
        votes = (f"{each.votes} for {' '.join(each.answer.split()):.40}" for each in trace.tally)
        lines.append(f"Votes: {'; '.join(votes)}")
    usage = trace.usage
    lines.append(
        f"{usage.total_tokens:,} tokens ({usage.prompt_tokens:,} read, "
        f"{usage.completion_tokens:,} written) in {trace.seconds:.1f} s, in mode {trace.mode}."
    )
    notes = [
        f"from {_name(trace.chosen, chosen)}",
        "verified" if trace.verified else "",
        "" if trace.confidence is None else f"{trace.confidence:.0%} confidence",
        wording.FINISH_REASONS[chosen.finish_reason],
    ]
    return Text.assemble(
        attempt_block(0, trace.second_opinion) + "\n"
        if trace.second_opinion and chosen.kind != "second_opinion"
        else "",
        escaped("\n".join(lines) + "\n\n", "dim"),
        (f"{wording.OUTCOMES[trace.outcome]}\n" if trace.outcome else "", "bold"),
        _heading("Answer", "bold green", notes),
        escaped(trace.answer, "bold"),
    )


def _parts(text: str) -> dict[str, str]:
    """The sections, after any text that stands before the first."""
    lead_in = _FIRST_TAG.split(text, maxsplit=1)[0].strip()
    return ({"": lead_in} if lead_in else {}) | sections.parse_sections(text)


def _heading(text: str, style: str, notes: list[str]) -> Text:
    aside = "; ".join(filter(None, notes))
    return Text.assemble((text, style), (f" ({aside})" if aside else "", "dim"), "\n")


def _name(index: int, attempt: Attempt) -> str:
    return title(index, attempt.round, attempt.kind).partition(":")[0].lower()


def _cost(usage: Usage, seconds: float) -> str:
    count = usage.completion_tokens
    return f"{count:,} token{'' if count == 1 else 's'}, {seconds:.1f} s"
