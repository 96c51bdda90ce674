"""Attempts, reviews and results as terminal text. A model's words enter only through `escaped`."""

import re
from difflib import SequenceMatcher

from rich.text import Text

from sherlock_infer.answers import sections
from sherlock_infer.app import wording
from sherlock_infer.app.story import Story, tell
from sherlock_infer.core.trace import Attempt, AttemptKind, Finding, Region, Review, Trace, Usage

# What a terminal would obey, or use to reorder a line, instead of showing.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"\S+\s*")
_FIRST_TAG = re.compile(f"<(?:{'|'.join(sections.NAMES).upper()})>")
_VERDICT_STYLES = {"yes": "bold green", "no": "bold red", "unknown": "bold yellow"}
_OUTCOME_COLOURS = {"corrected": "blue", "supported": "green", "disputed": "red"}
_MARKS = {"yes": "+", "no": "!", "unknown": "-"}
_MOST_PLACES, _WIDEST_COLUMN = 3, 32


def escaped(text: str, style: str = "") -> Text:
    """Never read as markup, and with control characters spelled out."""
    lines = text.replace("\r\n", "\n")
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], lines), style)


def title(index: int, round: int, kind: AttemptKind, part: str = "") -> str:
    name = _name(index, round, kind, part).capitalize()
    return name if kind == "sample" else f"{name}: {wording.KINDS[kind]}"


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


def attempt_block(
    index: int, attempt: Attempt, previous: Attempt | None = None, part: str = ""
) -> Text:
    is_revision = attempt.kind == "correction" and not (attempt.fresh or attempt.error)
    draft = previous.text if previous and is_revision else None
    notes = [
        wording.NOTES["fresh"] if attempt.fresh else "",
        "" if attempt.kind in ("draft", "merged") else _cost(attempt.usage, attempt.seconds),
        wording.NOTES["failed"] if attempt.error else wording.FINISH_REASONS[attempt.finish_reason],
        f"{wording.NOTES['repeated']} {attempt.round - 1}" if draft == attempt.text else "",
    ]
    heading = _heading(title(index, attempt.round, attempt.kind, part), "bold cyan", notes)
    body = [sectioned(attempt.text, draft), escaped(attempt.error or "", "red")]
    return Text.assemble(heading, Text("\n").join(filter(None, body)), "\n")


def review_block(index: int, attempt: Attempt, review: Review) -> Text:
    notes = [_name(index, attempt.round, attempt.kind, ""), _cost(review.usage, review.seconds)]
    heading = _heading(wording.VERDICTS[review.verdict], _VERDICT_STYLES[review.verdict], notes)
    body = f"The review failed: {review.error}" if review.error else review.critique
    return Text.assemble(heading, escaped(body, "italic"), "\n")


def finding_line(finding: Finding) -> Text:
    said = wording.NOTES["failed"] if finding.failed else wording.FINDINGS[finding.verdict]
    field = f" ({finding.field})" if finding.field else ""
    boxes = "".join(f" {list(each.box)}" for each in finding.regions[:_MOST_PLACES])
    return Text.assemble(
        escaped(f"The {finding.checker} checker {said}{field}", _VERDICT_STYLES[finding.verdict]),
        escaped(f": {finding.note}" if finding.note else ""),
        (boxes, "dim"),
    )


def result_block(trace: Trace) -> Text:
    """Ends with the answer, so that `tail` finds it."""
    chosen, story, usage = trace.attempts[trace.chosen], tell(trace), trace.usage
    costs = (
        f"{usage.total_tokens:,} tokens ({usage.prompt_tokens:,} read, "
        f"{usage.completion_tokens:,} written) in {trace.seconds:.1f} s, in mode {trace.mode}."
    )
    lines = [
        escaped(f"{story.stop}\n{costs}\n", "dim"),
        escaped(story.headline, f"bold {_colour(trace.outcome)}"),
        *(
            Text.assemble((f"{_MARKS[r.verdict]} ", _VERDICT_STYLES[r.verdict]), escaped(r.text))
            for r in story.remarks
        ),
    ]
    if trace.tally:
        votes = (f"{each.votes} for {' '.join(each.answer.split()):.40}" for each in trace.tally)
        lines.append(escaped(f"Votes: {'; '.join(votes)}"))
    if story.fields:
        lines += [Text(), *_field_lines(story, trace)]
    else:
        found = [each.regions[0] for each in chosen.findings if each.regions][:_MOST_PLACES]
        lines += [escaped(f"  {_place(r, story)}: {r.text}", "dim") for r in dict.fromkeys(found)]
    in_all = " that every field is right" if len(story.fields) > 1 else ""
    notes = [
        f"from {_name(trace.chosen, chosen.round, chosen.kind, story.parts[trace.chosen])}",
        "verified" if trace.verified else "",
        "" if trace.confidence is None else f"{trace.confidence:.0%} confidence{in_all}",
    ]
    lines += [Text(), _heading("Answer", "bold green", notes) + escaped(trace.answer, "bold")]
    if trace.second_opinion and chosen.kind != "second_opinion":
        lines.insert(0, attempt_block(0, trace.second_opinion))
    return Text("\n").join(lines)


def _field_lines(story: Story, trace: Trace) -> list[Text]:
    """Columns that line up, without ever cutting or folding a value."""
    table = [[Text(name, "dim") for name in ("Field", "Value", "Outcome", "Confidence", "Place")]]
    for row in story.fields:
        field = (trace.fields or {})[row.pointer]
        place = _place(field.regions[0], story) if field.regions else ""
        cells = (row.name, row.value, f"{row.outcome} {row.origin}", row.confidence, place)
        styles = ("", "bold", _colour(field.outcome), "", "dim")
        table.append([escaped(" ".join(c.split()), s) for c, s in zip(cells, styles, strict=True)])
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    for column in columns[:-1]:
        width = min(_WIDEST_COLUMN, max(cell.cell_len for cell in column))
        for cell in column:
            cell.pad_right(max(0, width - cell.cell_len))
    return [Text("  ").join(cells) for cells in zip(*columns, strict=True)]


def _place(region: Region, story: Story) -> str:
    name = dict(enumerate(story.images)).get(region.image)
    return f"{name} at {list(region.box)}" if name else f"at {list(region.box)}"


def _colour(outcome: str | None) -> str:
    return _OUTCOME_COLOURS.get(outcome or "", "yellow")


def _parts(text: str) -> dict[str, str]:
    """The sections, after any text that stands before the first."""
    lead_in = _FIRST_TAG.split(text, maxsplit=1)[0].strip()
    return ({"": lead_in} if lead_in else {}) | sections.parse_sections(text)


def _heading(text: str, style: str, notes: list[str]) -> Text:
    aside = "; ".join(filter(None, notes))
    return Text.assemble((text, style), (f" ({aside})" if aside else "", "dim"), "\n")


def _name(index: int, round: int, kind: AttemptKind, part: str) -> str:
    name = wording.NAMES.get(kind, f"sample {index + 1}" if kind == "sample" else f"round {round}")
    return f"{part}, {name.lower()}" if part else name.lower()


def _cost(usage: Usage, seconds: float) -> str:
    count = usage.completion_tokens
    return f"{count:,} token{'' if count == 1 else 's'}, {seconds:.1f} s"
