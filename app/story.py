"""What happened to an answer, in plain sentences. The terminal and the playground both show it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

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
    confidence: str


@dataclass(frozen=True)
class Story:
    headline: str
    remarks: list[Remark]
    """The evidence behind the headline, and whatever went wrong."""
    fields: list[FieldRow]
    stop: str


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
    )


def _replaced(trace: Trace, chosen: Attempt) -> Attempt | None:
    """The first answer, if another was returned in its place."""
    first = next((each for each in trace.attempts if each.complete or each.kind == "draft"), chosen)
    if first is chosen or first.kind == "sample":
        return None
    is_same = same_answer(first.answer, chosen.answer, trace.question)
    return None if is_same and trace.outcome != "corrected" else first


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
    if any(each.verdict == "no" and not each.field for each in chosen.findings):
        return ""
    sentences = []
    for outcome in ("disputed", "corrected", "supported", "unchecked"):
        names = [_name(pointer) for pointer, field in fields.items() if field.outcome == outcome]
        if names:
            listed = _listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} fields"
            every = len(names) == len(fields) > 1
            sentences.append(f"{wording.OUTCOMES[outcome]}: {'every field' if every else listed}.")
    return " ".join(sentences)


def _witnesses(trace: Trace, chosen: Attempt, verdict: Verdict) -> list[str]:
    """What stands for the returned answer, or against it."""
    agrees = verdict == "yes"
    checkers = dict.fromkeys(each.checker for each in chosen.findings if each.verdict == verdict)
    names = [_checker(name) for name in checkers]
    if trace.tally:
        votes, voters = trace.tally[0].votes, sum(each.votes for each in trace.tally)
        count = votes if agrees else voters - votes
        return [*names, f"{count} of {voters} samples"] if count and voters > 1 else names
    others = [each for each in _attempts(trace) if each is not chosen and each.complete]
    twins = [each for each in others if same_answer(each.answer, chosen.answer, trace.question)]
    if agrees:
        is_seconded = any(each.is_witness or chosen.kind == "draft" for each in twins)
        return [*names, "another reading by the model"] if is_seconded else names
    rejecters = sorted({name for each in twins for name in each.objectors - {"text"}})
    rivals = [
        f"another reading, {_quoted(each.answer)}"
        for each in others
        if each not in twins and each.kind != "draft" and not trace.fields
    ]
    return names or [_checker(name) for name in rejecters] or rivals[-1:]


def _evidence(trace: Trace, chosen: Attempt, replaced: Attempt | None) -> Iterator[Remark]:
    """What the checkers said of the answer that was replaced, and then of the returned one."""
    against = [each for each in replaced.findings if each.verdict == "no"] if replaced else []
    objections = [each for each in chosen.findings if each.verdict == "no"]
    said = [each for each in chosen.findings if each.verdict == "yes"]
    if trace.outcome == "unchecked" and not trace.fields:
        said = [each for each in chosen.findings if not each.failed]
        if not chosen.findings and chosen.complete:
            cause = "Mode direct runs no checker" if trace.mode == "direct" else "No checker ran"
            yield Remark("unknown", f"{cause}.")
    for findings, subject in [(against, "the first answer"), (objections + said, "the answer")]:
        # The table of fields says where each value is printed.
        told = [each for each in findings if not (trace.fields and each.checker == "text")]
        for finding in told[:_MOST_NAMED]:
            yield Remark(finding.verdict, _sentence(finding, subject))


def _warnings(trace: Trace, chosen: Attempt) -> Iterator[Remark]:
    attempts, last = _attempts(trace), trace.attempts[-1]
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
        return note
    who = _checker(finding.checker)
    verb = {"yes": "passed", "no": "rejected", "unknown": "could not judge"}[finding.verdict]
    ending = f": {note}" if note and finding.verdict != "yes" else "."
    return f"{who[0].upper()}{who[1:]} {verb} {subject}{ending}"


def _row(pointer: str, field: FieldResult) -> FieldRow:
    outcome = wording.OUTCOMES[field.outcome]
    if field.outcome == "corrected":
        was_missing = field.first_value is None
        outcome += (
            ": it was missing" if was_missing else f" from {_quoted(_text(field.first_value))}"
        )
    confidence = "" if field.confidence is None else f"{field.confidence:.0%}"
    return FieldRow(pointer, _name(pointer), _text(field.value), outcome, confidence)


def _attempts(trace: Trace) -> list[Attempt]:
    """With the second opinion, unless it was returned and so is among them."""
    opinion = trace.second_opinion
    return [*trace.attempts, *([opinion] if opinion and opinion not in trace.attempts else [])]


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
