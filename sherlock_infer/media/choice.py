"""A choice of pages, such as `1-3,7`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from sherlock_infer.errors import InputError

PageChoice = str | int | Sequence[int] | None

_RANGE = re.compile(r"([1-9]\d{0,8})(-([1-9]\d{0,8})?)?", re.ASCII)
_MOST_RANGES = 1000


@dataclass(frozen=True)
class Pages:
    ranges: tuple[range, ...] = (range(1, sys.maxsize),)

    @classmethod
    def of(cls, choice: PageChoice) -> "Pages":
        if choice is None:
            return cls()
        is_list = isinstance(choice, Sequence) and not isinstance(choice, str)
        text = ",".join(map(str, choice)) if is_list else str(choice)  # type: ignore[arg-type]
        words = "-".join(map(str.strip, re.split("[-\u2013]", text)))
        found = [_RANGE.fullmatch(each) for each in re.findall(r"[^\s,;]+", words)]
        ranges = tuple(
            range(int(each[1]), int(each[3] or (sys.maxsize - 1 if each[2] else each[1])) + 1)
            for each in found
            if each
        )
        if not (0 < len(ranges) == len(found) <= _MOST_RANGES and all(ranges)):
            raise InputError(
                f"`pages` is {text[:100]!r}. Write page numbers from 1 and rising ranges, "
                "such as 1-3,7 or 5-.",
                param="pages",
            )
        return cls(ranges)

    def among(self, count: int) -> list[int]:
        """In the document's order. A range may run past its end, but not start there."""
        if (last := max(each.start for each in self.ranges)) > count:
            pages = "1 page" if count == 1 else f"{count} pages"
            raise InputError(f"there is no page {last}: the document has {pages}.")
        numbers: list[int] = []
        for each in sorted(self.ranges, key=lambda each: each.start):
            start = max(each.start, numbers[-1] + 1) if numbers else each.start
            numbers += range(start, min(each.stop, count + 1))
        return numbers
