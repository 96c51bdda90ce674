"""The text of an image as rows, and where in it a claim stands."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from sherlock_infer.checkers.text.claims import Claim
from sherlock_infer.checkers.text.cues import is_small
from sherlock_infer.checkers.text.figures import DATE, TIME, has_date, has_number, has_time
from sherlock_infer.core.trace import Region

_LOOK_ALIKES = str.maketrans("oil", "011")
_LONGEST_ROW = 1000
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

    def transcript(self, around: Sequence[Region], most_characters: int) -> str:
        """The rows nearest to each of `around`, or to the top, with that much room for each."""
        texts = [" ".join(line.text for line in row) for row in self.rows]
        centres = [at for at, row in enumerate(self.rows) if any(each in row for each in around)]
        kept: set[int] = set()
        for centre in centres or [0]:
            room = most_characters
            for at in sorted(range(len(texts)), key=lambda at: abs(at - centre)):
                if (room := room - len(texts[at]) - 1) < 0 and at != centre:
                    break
                kept.add(at)
        return "\n".join(texts[at][:_LONGEST_ROW] for at in sorted(kept))

    def find(self, claim: Claim) -> Match | None:
        """Where the claim is printed, or else the text that is most like it."""
        has = {"number": has_number, "date": has_date, "time": has_time}.get(claim.kind)
        exact = [line for line in self.lines if has and has(line.text, claim.text)]
        if claim.field and claim.kind == "number" and is_small(claim.text.removesuffix(".0")):
            # It is no evidence for a small amount that some date or time has those digits.
            exact = [
                e for e in exact if has_number(TIME.sub(";", DATE.sub(";", e.text)), claim.text)
            ]
        wanted = _key(claim.text)
        if claim.kind != "number" or (claim.text.isdecimal() and len(claim.text) > 6):
            exact = exact or self._spelling(wanted)
        if exact:
            return Match(exact, is_exact=True)
        near = max(self.lines, key=lambda line: _likeness(wanted, line), default=None)
        return Match([near], False) if near and _likeness(wanted, near) >= _NEAR else None

    def _spelling(self, wanted: str) -> list[Region]:
        """Without regard to case, spaces or punctuation, and across lines that wrap."""
        for runs in ([[line] for line in self.lines], [self.lines], self._columns()):
            if found := [line for run in runs for line in _lines_spelling(run, wanted)]:
                return found
        return []

    def _columns(self) -> Iterator[list[Region]]:
        """Pairs of lines, one above the other."""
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


def _lines_spelling(run: list[Region], wanted: str) -> list[Region]:
    """It must start and end where words do: "Indian" does not spell "India"."""
    joined, line_at = "", {}
    for place, line in enumerate(run):
        text = unicodedata.normalize("NFKD", line.text.casefold())
        for piece in re.findall(r"\d+|[a-z]+|[^\W_]", text):
            line_at[len(joined)] = place
            joined += piece
    joined, wanted = joined.translate(_LOOK_ALIKES), wanted.translate(_LOOK_ALIKES)
    for start, first in line_at.items() if wanted else ():
        end = start + len(wanted)
        if joined.startswith(wanted, start) and (end in line_at or end == len(joined)):
            return run[first : max(place for at, place in line_at.items() if at < end) + 1]
    return []


def _likeness(wanted: str, line: Region) -> float:
    printed = _key(line.text)
    return (fuzz.partial_ratio if len(printed) > len(wanted) > 3 else fuzz.ratio)(wanted, printed)
