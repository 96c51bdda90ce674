"""One JSON answer from those of a document's parts: the best value of each field, lists joined."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from sherlock_infer.answers import same_answer
from sherlock_infer.checkers.text.printed import PrintedText
from sherlock_infer.core.trace import FieldResult, Finding
from sherlock_infer.method.pages.reading import Reading
from sherlock_infer.method.pages.standing import Standing, standing, text_findings
from sherlock_infer.schemas.pointers import (
    ABSENT,
    children,
    field_name,
    leaves,
    pointer_to,
    value_at,
)
from sherlock_infer.schemas.questions import says_nothing
from sherlock_infer.schemas.reading import written

_SUM_ROW = re.compile(r'"(?:(?:sub|grand|page)\W?total|total|\w+ forward)\W*"[,}\]]', re.IGNORECASE)
_EVERY_ITEM, _NO_REPEATS, _NO_SUMS = _LIST_OPTIONS = 1, 2, 3


class Source:
    """One part's answer, with the text of its pages."""

    def __init__(self, reading: Reading, text: PrintedText) -> None:
        self.reading, self.text, self.value = reading, text, reading.value
        self.checked = [each for each in reading.chosen.findings if each.checker == "text"]
        findings = self.checked or text_findings(
            reading.chosen.answer, reading.trace.question, text
        )
        self._findings: dict[str | None, list[Finding]] = {}
        for finding in findings:
            self._findings.setdefault(finding.field, []).append(finding)
        self.standing, self.printed_share = cache(self._standing), cache(self._printed_share)
        self.items = cache(self._items)

    def result(self, pointer: str) -> FieldResult:
        unchecked = FieldResult(value=value_at(self.value, pointer), outcome="unchecked")
        return (self.reading.trace.fields or {}).get(pointer, unchecked)

    def _printed_share(self, pointer: str) -> float | None:
        """Of the values under the pointer that were looked for, if any was."""
        inside = leaves(value_at(self.value, pointer), pointer)
        found = [each.verdict == "yes" for at, _ in inside for each in self._findings.get(at, ())]
        return sum(found) / len(found) if found else None

    def _items(self, pointer: str) -> list[tuple[str, Any, str]]:
        """A list's items that are not blank, each with its pointer and its text."""
        return [
            (f"{pointer}/{index}", item, written(item))
            for index, item in children(value_at(self.value, pointer)).items()
            if any(value not in (None, "", [], {}) for _, value in leaves(item))
        ]

    def _standing(self, pointer: str) -> Standing:
        findings = self._findings.get(pointer, [])
        return standing(findings, field_name(pointer), self.text, is_allowed=True, passed=False)


@dataclass
class Merge:
    """`picks` overrules the evidence at some pointers, with one of the `options` there."""

    sources: Sequence[Source]
    draft: Any = ABSENT
    picks: Mapping[str, int] = field(default_factory=dict)
    origins: dict[str, tuple[Source, str]] = field(default_factory=dict)
    """For each value or list item: the part that gave it, and its pointer there."""
    options: dict[str, int] = field(default_factory=dict)
    """How many other values could stand at a pointer."""
    disputed: set[str] = field(default_factory=set)
    notes: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.value = self._at("")

    def origin(self, pointer: str) -> tuple[Source, str] | None:
        outer = pointer
        while outer and outer not in self.origins:
            outer = outer.rpartition("/")[0]
        source, start = self.origins.get(outer, (None, ""))
        return (source, start + pointer[len(outer) :]) if source else None

    def _at(self, pointer: str) -> Any:
        values = {each: value_at(each.value, pointer) for each in self.sources}
        given = {each: value for each, value in values.items() if not _is_nothing(value)}
        if objects := [value for value in given.values() if isinstance(value, dict)]:
            steps = dict.fromkeys(step for value in objects for step in value)
            return {step: self._at(pointer + pointer_to([step])) for step in steps}
        if lists := [each for each, value in given.items() if isinstance(value, list)]:
            return self._joined(lists, pointer)
        if given:
            return self._best(given, pointer)
        present = [each for each, value in values.items() if value is not ABSENT]
        source = min(
            present, key=lambda each: (values[each] is None, isinstance(values[each], str))
        )
        self.origins[pointer] = source, pointer
        return values[source]

    def _best(self, given: dict[Source, Any], pointer: str) -> Any:
        def rank(source: Source) -> tuple[Any, ...]:
            value = given[source]  # A flag holds for the document if it does for one page.
            is_drafted = is_same(value, value_at(self.draft, pointer))
            sureness = source.result(pointer).confidence or 0
            return source.standing(pointer), value is True, is_drafted, sureness

        first, *others = sorted(given, key=rank, reverse=True)
        rivals = {
            written(given[each]): each
            for each in reversed(others)
            if each.standing(pointer).printed > 0 or _tie(each, first, pointer)
            if not is_same(given[each], given[first])
        }
        ranked = [first, *sorted(rivals.values(), key=partial(_place, pointer), reverse=True)]
        best = ranked[self.picks.get(pointer, 0)]
        self.origins[pointer], self.options[pointer] = (best, pointer), len(ranked) - 1
        if any(_tie(each, first, pointer) for each in rivals.values()):
            self.disputed.add(pointer)
        return given[best]

    def _joined(self, sources: list[Source], pointer: str) -> list[Any]:
        pick, items = self.picks.get(pointer, 0), list[Any]()
        self.options[pointer] = len(_LIST_OPTIONS)
        is_printed = any(_holds_the_list(each, pointer) for each in sources)
        earlier: set[str] = set()
        for source in sources:
            if is_printed and pick != _EVERY_ITEM and _holds_the_list(source, pointer) is False:
                note = (
                    f"The items from {source.reading.part.name} are not printed, and are left out."
                )
                self.notes.append(Finding(checker="text", field=pointer or None, note=note))
                continue
            for at, item, text in source.items(pointer):
                # A row that is printed on two pages is two rows. A name is one name.
                is_a_row = not isinstance(item, str) and source.printed_share(at)
                is_new = text not in earlier or (is_a_row and pick != _NO_REPEATS)
                if pick == _EVERY_ITEM or (
                    is_new and not (pick == _NO_SUMS and _SUM_ROW.search(text))
                ):
                    self.origins[f"{pointer}/{len(items)}"] = source, at
                    items.append(item)
            earlier |= {text for *_, text in source.items(pointer)}
        return items


def is_same(one: Any, other: Any) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return same_answer(one, other)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _tie(one: Source, other: Source, pointer: str) -> bool:
    return one.standing(pointer).ties(other.standing(pointer))


def _place(pointer: str, source: Source) -> tuple[Any, ...]:
    """Of equals, the later page is tried first: a document's total follows its pages' own."""
    return source.standing(pointer), source.reading.part.pages


def _is_nothing(value: Any) -> bool:
    is_denial = isinstance(value, str) and (not value.strip() or says_nothing(value))
    return is_denial or value in (None, ABSENT, [], {})


def _holds_the_list(source: Source, pointer: str) -> bool | None:
    """Whether its pages print any of its values. None if nothing can tell."""
    share = source.printed_share(pointer)
    return None if share is None else share > 0
