"""What happened to an answer, in plain sentences. The terminal and the playground both show it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from sherlock_infer.answers import same_answer
from sherlock_infer.app import wording
from sherlock_infer.core.trace import Attempt, FieldResult, Finding, Trace, Verdict

_QUOTE_CHARACTERS, _NOTE_CHARACTERS = 80, 240
_MOST_NAMED = 3


@dataclass(frozen=True)
class Remark:
    verdict: Verdict
    text: str


@dataclass(frozen=True)
class FieldRow:
    pointer: str
    name: str
    value: str
    outcome: str
    origin: str
    """What a corrected value was before."""
    confidence: str


@dataclass(frozen=True)
class Story:
    headline: str
    remarks: list[Remark]
    """The evidence behind the headline, and whatever went wrong."""
    fields: list[FieldRow]
    stop: str
    images: list[str]
    """A name for each of the trace's, such as `page 3`."""
    parts: list[str]
    """For each attempt, the pages that it saw. Empty if it saw them all."""


def tell(trace: Trace) -> Story:
    chosen = trace.attempts[trace.chosen]
    replaced = _replaced(trace, chosen)
    is_single = len(trace.attempts) == 1 and trace.stop_reason == "max_rounds"
    why = wording.NOTES["single"] if is_single else wording.STOP_REASONS[trace.stop_reason]
    remarks = [*_evidence(trace, chosen, replaced), *_warnings(trace, chosen)]
    return Story(
        headline=_of_fields(trace, chosen) or _of_answer(trace, chosen, replaced),
        remarks=list(dict.fromkeys(remarks)),
        fields=[_row(pointer, field) for pointer, field in (trace.fields or {}).items()],
        stop=f"Stopped because {why} ({trace.stop_reason}).",
        images=[_pages(trace, [at]) for at in range(len(trace.images))],
        parts=[_pages(trace, each.images) for each in trace.attempts],
    )


def _replaced(trace: Trace, chosen: Attempt) -> Attempt | None:
    """The first answer, if another was returned in its place."""
    rounds = _rounds_of(trace, chosen)
    answers = (each for each in rounds if each.complete or each.is_rejected or each.kind == "draft")
    first = next(answers, chosen)
    if first is chosen or first.kind == "sample":
        return None
    is_same = same_answer(first.answer, chosen.answer, trace.question)
    return None if is_same and trace.outcome != "corrected" else first


def _rounds_of(trace: Trace, chosen: Attempt) -> list[Attempt]:
    """The attempts that saw the same pages as the returned one."""
    starts = [at for at, each in enumerate(trace.attempts) if each.kind in ("answer", "draft")]
    start = max((at for at in starts if at <= trace.chosen), default=0)
    end = min((at for at in starts if at > trace.chosen), default=None)
    return [each for each in trace.attempts[start:end] if each.images == chosen.images]


def _of_answer(trace: Trace, chosen: Attempt, replaced: Attempt | None) -> str:
    origin = f" from {_quoted(replaced.answer)}" if replaced and not trace.fields else ""
    change = f"changed{origin}" if replaced else "not corrected"
    match trace.outcome:
        case "corrected":
            return f"Corrected{origin}."
        case "supported":
            return f"Supported{_by(_witnesses(trace, chosen, 'yes'))}, and {change}."
        case "disputed":
            return f"Disputed{_by(_witnesses(trace, chosen, 'no'))}, and {change}."
        case "unchecked":
            return f"Not checked, and {change}."
    return f"{change[0].upper()}{change[1:]}."


def _of_fields(trace: Trace, chosen: Attempt) -> str:
    """Empty where the fields' own outcomes would not explain the answer's."""
    fields = trace.fields or {}
    is_rejected_whole = any(not each.field for each in _findings(chosen, "no"))
    if is_rejected_whole or trace.outcome not in {each.outcome for each in fields.values()}:
        return ""
    sentences = []
    for outcome in ("disputed", "corrected", "supported", "unchecked"):
        rows = [_row(at, field) for at, field in fields.items() if field.outcome == outcome]
        if len(rows) == len(fields) > 1:
            sentences.append(f"{rows[0].outcome}: every field.")
        elif len(rows) > _MOST_NAMED:
            sentences.append(f"{rows[0].outcome}: {len(rows)} fields.")
        elif rows:
            names = (f"{row.name} {row.origin}".strip() for row in rows)
            sentences.append(f"{rows[0].outcome}: {_listed(names)}.")
    return " ".join(sentences)


def _witnesses(trace: Trace, chosen: Attempt, verdict: Verdict) -> list[str]:
    """What stands for the returned answer, or against it."""
    agrees = verdict == "yes"
    checkers = dict.fromkeys(each.checker for each in _findings(chosen, verdict))
    names = [_checker(name) for name in checkers]
    if trace.tally:
        votes, voters = trace.tally[0].votes, sum(each.votes for each in trace.tally)
        count = votes if agrees else voters - votes
        return [*names, f"{count} of {voters} samples"] if count and voters > 1 else names
    others = [each for each in _attempts(trace) if each is not chosen and each.complete]
    same = [each for each in others if same_answer(each.answer, chosen.answer, trace.question)]
    twins = [each for each in same if each.images == chosen.images]
    if agrees:
        # A correction that copies an answer is no second reading of the image.
        sources = sum(each.is_witness or each.kind == "draft" for each in [chosen, *twins])
        is_seconded = sources > 1 or (twins and not names)
        return [*names, "another reading by the model"] if is_seconded else names
    rejecters = sorted({name for each in twins for name in each.objectors - {"text"}})
    rivals = [each for each in others if each not in same and each.kind != "draft"]
    if names or rejecters or trace.fields or not rivals:
        return names or [_checker(name) for name in rejecters]
    rival = max(rivals, key=lambda each: (each.verdict("text") == "yes", each.probability))
    where = f" of {_pages(trace, rival.images)}" if rival.images != chosen.images else ""
    return [f"another reading{where}, {_quoted(rival.answer)}"]


def _evidence(trace: Trace, chosen: Attempt, replaced: Attempt | None) -> Iterator[Remark]:
    """What the checkers said of the answer that was replaced, and then of the returned one."""
    against, said = _findings(replaced, "no") if replaced else [], _findings(chosen, "yes")
    if trace.fields:  # Their table says what each was corrected from, and where it is printed.
        against, said = ([f for f in each if f.checker != "text"] for each in (against, said))
    elif trace.outcome == "unchecked":
        said += [each for each in _findings(chosen, "unknown") if not each.failed]
    if trace.mode == "direct" and trace.outcome == "unchecked":
        yield Remark("unknown", "Mode direct runs no checker.")
    said = _findings(chosen, "no") + said
    for findings, subject in [(against, "the first answer"), (said, "the answer")]:
        for finding in findings[:_MOST_NAMED]:
            yield Remark(finding.verdict, _sentence(finding, subject))
    opinion = trace.second_opinion
    if replaced and opinion and same_answer(opinion.answer, chosen.answer, trace.question):
        yield Remark("yes", wording.NOTES["seconded"])


def _warnings(trace: Trace, chosen: Attempt) -> Iterator[Remark]:
    attempts, last = _attempts(trace), _rounds_of(trace, chosen)[-1]
    failures = {f.checker: f.note for each in attempts for f in each.findings if f.failed}
    for name, note in failures.items():
        who = "The verifier" if name == "verifier" else f"The {name} checker"
        cause = note.removeprefix("The check failed: ")
        yield Remark("no", f"{who} failed: {_shortened(cause, _NOTE_CHARACTERS)}")
    if errors := [each.error for each in attempts if each.error]:
        count = f"{len(errors)} of {len(attempts)} {'samples' if trace.tally else 'attempts'}"
        yield Remark("no", f"{count} failed: {_shortened(errors[0], _NOTE_CHARACTERS)}")
    if cut := wording.FINISH_REASONS[chosen.finish_reason]:
        yield Remark("no", f"The answer was {cut}.")
    is_revised = last.kind == "correction" and last.complete and not trace.fields
    if is_revised and not same_answer(last.answer, chosen.answer, trace.question):
        refused = f"Round {last.round} said {_quoted(last.answer)}."
        yield Remark("unknown", f"{refused} {wording.NOTES['guarded']}")
    if trace.needs_review:
        yield Remark("no", wording.NOTES["review"])


def _sentence(finding: Finding, subject: str) -> str:
    note = _shortened(finding.note, _NOTE_CHARACTERS)
    if finding.checker == "text" and note:
        return f"{_name(finding.field)}: {note}" if finding.field else note
    subject = f"{_name(finding.field)} in {subject}" if finding.field else subject
    who = _checker(finding.checker)
    verb = {"yes": "passed", "no": "rejected", "unknown": "could not judge"}[finding.verdict]
    ending = f": {note}" if note and finding.verdict != "yes" else "."
    return f"{who[0].upper()}{who[1:]} {verb} {subject}{ending}"


def _row(pointer: str, field: FieldResult) -> FieldRow:
    before = "nothing" if field.first_value is None else _quoted(_text(field.first_value))
    return FieldRow(
        pointer=pointer,
        name=_name(pointer),
        value=_text(field.value),
        outcome=wording.OUTCOMES[field.outcome],
        origin=f"from {before}" if field.outcome == "corrected" else "",
        confidence="" if field.confidence is None else f"{field.confidence:.0%}",
    )


def _attempts(trace: Trace) -> list[Attempt]:
    """With the second opinion, unless it was returned and so is among them."""
    opinion = trace.second_opinion
    return [*trace.attempts, *([opinion] if opinion and opinion not in trace.attempts else [])]


def _findings(attempt: Attempt, verdict: Verdict) -> list[Finding]:
    """Fitting the schema is a condition of any reply, and no sign that it is right."""
    said = [each for each in attempt.findings if each.verdict == verdict]
    return [each for each in said if (each.checker, verdict) != ("schema", "yes")]


def _pages(trace: Trace, indexes: list[int] | None) -> str:
    """Whole images go with every part, so they are named only where there is no page."""
    shown = {at: each for at, each in enumerate(trace.images) if at in (indexes or ())}
    pages = [each for each in shown.values() if each.page]
    if not pages:
        return ", ".join(f"image {at + 1}" for at in shown)
    has_many_files = len({each.file for each in trace.images if each.page}) > 1
    names = []
    for file, group in groupby(pages, lambda each: each.file or 0):
        first, *rest = (each.page for each in group)
        span = f"pages {first}-{rest[-1]}" if rest else f"page {first}"
        names.append(f"file {file + 1}, {span}" if has_many_files else span)
    return "; ".join(names)


def _checker(name: str) -> str:
    return wording.CHECKERS.get(name, f"the {name} checker")


def _name(pointer: str) -> str:
    return pointer.removeprefix("/").replace("~1", "/").replace("~0", "~") or "the value"


def _text(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _by(names: list[str]) -> str:
    return f" by {_listed(names)}" if names else ""


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _quoted(text: str) -> str:
    return f'"{_shortened(text, _QUOTE_CHARACTERS).removesuffix(".")}"'


def _shortened(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"
