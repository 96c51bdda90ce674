"""The text of an image as rows, and where in it a claim stands."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from rapidfuzz import fuzz

from sherlock_infer.checkers.text.claims import DATE, MONTHS, Claim
from sherlock_infer.core.trace import Region

_NUMBER = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:[ ']\d{3}(?!\d))+)?[\d.,]*\d(?![\d])")
_LOOK_ALIKES = str.maketrans("oil", "011")
_NEAR = 70
"""Similarity, out of 100, from which other text may be what the answer misread."""


@dataclass(frozen=True)
class Match:
    regions: list[Region]
    is_exact: bool


class PrintedText:
    def __init__(self, lines: Sequence[Region]) -> None:
        self.rows: list[list[Region]] = []
        for line in sorted(lines, key=lambda each: (each.image, each.box[1] + each.box[3])):
            leader = self.rows[-1][0] if self.rows else None
            if leader and leader.image == line.image and _share_a_row(leader, line):
                self.rows[-1].append(line)
            else:
                self.rows.append([line])
        for row in self.rows:
            row.sort(key=lambda line: line.box[0])
        self.lines = [line for row in self.rows for line in row]

    def transcript(self, near: Sequence[Region], most_characters: int) -> str:
        """If there is too much text, the rows around the first of `near` are kept."""
        texts = [" ".join(line.text for line in row) for row in self.rows]
        centre = next((at for at, row in enumerate(self.rows) if near and near[0] in row), 0)
        kept: list[int] = []
        room = most_characters
        for at in sorted(range(len(texts)), key=lambda at: abs(at - centre)):
            if (room := room - len(texts[at]) - 1) < 0 and kept:
                break
            kept.append(at)
        return "\n".join(texts[at][:most_characters] for at in sorted(kept))

    def mentions(self, word: str) -> bool:
        return any(word in line.text.casefold() for line in self.lines)

    @property
    def has_numbers(self) -> bool:
        return any(_NUMBER.search(line.text) for line in self.lines)

    def find(self, claim: Claim) -> Match | None:
        """Where the claim is printed, or else the text that is most like it."""
        if claim.kind == "number":
            values = _values(claim.text)
            exact = [line for line in self.lines if values & _values_in(line.text)]
        elif claim.kind == "date":
            parts = _date_parts(claim.text)
            exact = [
                line
                for line in self.lines
                if any(_date_parts(date[0]) == parts for date in DATE.finditer(line.text))
            ]
            exact = exact or self._spelling(claim)
        else:
            exact = self._spelling(claim)
        if exact:
            return Match(exact, is_exact=True)
        wanted = _key(claim.text)
        near = max(self.lines, key=lambda line: _likeness(wanted, line), default=None)
        return Match([near], False) if near and _likeness(wanted, near) >= _NEAR else None

    def _spelling(self, claim: Claim) -> list[Region]:
        """Without regard to case, spaces or punctuation, and across lines that wrap."""
        wanted = _key(claim.text)
        if not wanted:
            return []
        if within := [line for line in self.lines if _spells(line.text, wanted)]:
            return within
        for run in self._runs():
            if _spells(" ".join(line.text for line in run), wanted):
                return run
        return []

    def _runs(self) -> Iterator[list[Region]]:
        """Lines that follow each other, along a row or down a column."""
        for length in (2, 3):
            yield from (self.lines[at : at + length] for at in range(len(self.lines) - length + 1))
        for row, below in zip(self.rows, self.rows[1:], strict=False):
            for upper in row:
                left, _, right, _ = upper.box
                yield from ([upper, at] for at in below if at.box[0] < right and at.box[2] > left)


def _share_a_row(leader: Region, line: Region) -> bool:
    (_, top, _, bottom), (_, other_top, _, other_bottom) = leader.box, line.box
    # An upright label beside a chart's axis is as tall as many rows.
    reach = min(bottom - top, other_bottom - other_top)
    return abs(top + bottom - other_top - other_bottom) <= reach


def _key(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def _spells(text: str, wanted: str) -> bool:
    """It must start and end where words do: "Indian" does not spell "India"."""
    text = unicodedata.normalize("NFKD", text.casefold())
    pieces = re.findall(r"\d+|[a-z]+|[^\W_]", text)
    edges, joined = {0}, ""
    for piece in pieces:
        edges.add(len(joined := joined + piece))
    joined, wanted = joined.translate(_LOOK_ALIKES), wanted.translate(_LOOK_ALIKES)
    return any(joined.startswith(wanted, at) and at + len(wanted) in edges for at in edges)


def _likeness(wanted: str, line: Region) -> float:
    printed = _key(line.text)
    return (fuzz.partial_ratio if len(printed) > len(wanted) > 3 else fuzz.ratio)(wanted, printed)


def _values(number: str) -> set[Decimal]:
    """What it may mean, with a decimal point or a decimal comma."""
    values = set()
    for group, point in (",.", ".,"):
        whole, _, fraction = re.sub("[ ']", "", number).partition(point)
        if re.fullmatch(rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}", whole) and (
            fraction.isdecimal() or not fraction
        ):
            values.add(Decimal(f"0{whole.replace(group, '')}.{fraction}"))
    return values


def _values_in(text: str) -> set[Decimal]:
    text = re.sub(r"(?<=\d)([.,]) (?=\d\d\b)", r"\1", re.sub(r"(?<=[^\W\d])\.", " ", text))
    values: set[Decimal] = set()
    for number in _NUMBER.finditer(text):
        found = {value for part in {number[0], *number[0].split()} for value in _values(part)}
        values |= found
        if text[number.end() :].lstrip().startswith("%"):
            values |= {value / 100 for value in found}
    return values


def _date_parts(date: str) -> list[int]:
    """The same day in another format has the same parts."""
    months = [at for at, month in enumerate(MONTHS, start=1) if month in date.casefold()]
    return sorted([*months, *(int(part) % 100 for part in re.findall(r"\d+", date))])
