"""Splits a question about many pages into parts that a model can take, and numbers them as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count, pairwise

from sherlock_infer.core import events
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Attempt, Finding, ImageSizes, Region
from sherlock_infer.media.picture import Picture


def image_sizes(pictures: Sequence[Picture]) -> list[ImageSizes]:
    """One for each page or image, however many pieces it was cut into."""
    entries: list[ImageSizes] = []
    for picture in pictures:
        place = picture.place
        if not (entries and _continues(picture)):
            entries.append(
                ImageSizes(size=place.size if place else picture.size, seen=picture.seen)
            )
        elif place:  # Pieces follow each other downwards, or else to the right.
            (width, height), (across, down) = entries[-1].seen, picture.seen
            entries[-1].seen = (width, height + down) if place.box[1] else (width + across, height)
        if place and place.page:
            entries[-1].file, entries[-1].page = place.file, place.page
        if place and place.size != picture.size:
            entries[-1].pieces = [*(entries[-1].pieces or ()), place.box]
    return entries


def _continues(picture: Picture) -> bool:
    return picture.place is not None and picture.place.box[:2] != (0, 0)


@dataclass(frozen=True)
class Part:
    """Some of a question's pages. Its whole images, which the text may refer to, go with each."""

    whole: Question
    pages: tuple[int, ...]
    """Indexes in `whole.all_images`."""

    @classmethod
    def of(cls, question: Question) -> "Part":
        return cls(question, tuple(at for at, each in enumerate(question.all_images) if each.place))

    def split(self, most_pages: int) -> list["Part"]:
        """Into as few as will do, of about one size."""
        parts = math.ceil(len(self.pages) / most_pages)
        ends = [math.ceil(len(self.pages) * step / parts) for step in range(parts + 1)]
        return [replace(self, pages=self.pages[start:end]) for start, end in pairwise(ends)]

    @cached_property
    def question(self) -> Question:
        numbers = count()

        def kept(pictures: tuple[Picture, ...]) -> tuple[Picture, ...]:
            return tuple(each for each in pictures if next(numbers) in self._shown)

        history = tuple(replace(turn, images=kept(turn.images)) for turn in self.whole.history)
        return replace(self.whole, history=history, images=kept(self.whole.images))

    @cached_property
    def name(self) -> str:
        """Such as `page 3`, `pages 1-4` or `file 2, page 1, piece 2`. Empty if it has them all."""
        if self._is_everything:
            return ""
        everywhere = [each.place for each in self.whole.all_images if each.place]
        places = [each.place for each in self.question.all_images if each.place]
        numbers = {"file": [each.file + 1 for each in places]}
        if len({each.file for each in everywhere}) == 1:
            numbers["file"] = []
        numbers["page"] = [each.page for each in places if each.page]
        if len({(each.file, each.page) for each in places}) == 1:
            boxes = [
                e.box for e in everywhere if (e.file, e.page) == (places[0].file, places[0].page)
            ]
            if len(boxes) > len(places):
                numbers["piece"] = [boxes.index(each.box) + 1 for each in places]
        return ", ".join(_listed(noun, values) for noun, values in numbers.items() if values)

    def region(self, region: Region) -> Region:
        """From a picture of this part to the page or image in the result's `images`."""
        at = self._shown[region.image]
        place = self.whole.all_images[at].place
        x, y = place.box[:2] if place else (0, 0)
        left, top, right, bottom = region.box
        box = left + x, top + y, right + x, bottom + y
        return region.model_copy(update={"image": self._entries[at], "box": box})

    def regions(self, regions: Sequence[Region]) -> list[Region]:
        """A user's checker may name an image that there is not."""
        return [self.region(each) for each in regions if 0 <= each.image < len(self._shown)]

    def finding(self, finding: Finding) -> Finding:
        return finding.model_copy(update={"regions": self.regions(finding.regions)})

    def attempt(self, attempt: Attempt) -> Attempt:
        seen = None if self._is_everything else sorted({self._entries[at] for at in self._shown})
        findings = [*map(self.finding, attempt.findings)]
        return attempt.model_copy(update={"findings": findings, "images": seen})

    def event(self, event: events.Event, first_index: int) -> events.Event:
        assert not isinstance(event, events.Result)
        event = replace(event, index=event.index + first_index)
        match event:
            case events.AttemptStarted():
                return replace(event, part=self.name)
            case events.AttemptFinished():
                return replace(event, attempt=self.attempt(event.attempt))
            case events.Found():
                return replace(event, finding=self.finding(event.finding))
        return event

    @property
    def _is_everything(self) -> bool:
        return len(self._shown) == len(self._entries)

    @cached_property
    def _shown(self) -> list[int]:
        pictures = enumerate(self.whole.all_images)
        return [at for at, each in pictures if at in self.pages or not each.place]

    @cached_property
    def _entries(self) -> list[int]:
        """Each picture's index in the result's `images`."""
        return [
            *accumulate((not _continues(each) for each in self.whole.all_images[1:]), initial=0)
        ]


def _listed(noun: str, numbers: list[int]) -> str:
    unique = list(dict.fromkeys(numbers))
    if len(unique) == 1:
        return f"{noun} {unique[0]}"
    is_range = unique == list(range(unique[0], unique[-1] + 1))
    return f"{noun}s " + (f"{unique[0]}-{unique[-1]}" if is_range else ", ".join(map(str, unique)))
