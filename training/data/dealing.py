"""Fills the splits in turn. A picture belongs to the first split that takes it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from sherlock_infer.errors import InputError
from training.data import sizes
from training.data.examples import Dropped, Example, counted
from training.data.perturbation import seeded
from training.data.records import Found, read_examples
from training.data.sizes import LABELLED, ONLINE
from training.progress import progress
from training.settings import DIGITS, Settings


class Dealer:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._given = settings, sizes.given_sizes(settings)
        self.splits: dict[str, list[Example]] = {name: [] for name in (*LABELLED, *ONLINE)}
        self.owners: dict[str, str] = {}
        self.dropped: list[Dropped] = []
        self._adopted: set[tuple[str, tuple[str, ...]]] = set()

    def read(self, file: Path, question: str = "") -> tuple[list[Found], list[Found]]:
        """A file's labelled and unlabelled records, shuffled."""
        records = list(read_examples(file, question))
        self.dropped += [record for record in records if isinstance(record, Dropped)]
        found = [record for record in records if isinstance(record, Found)]
        if self._settings.data.source != DIGITS:  # Those are drawn at random already.
            order = seeded(self._settings.seed, "splits").permutation(len(found))
            found = [found[index] for index in order]
        return [x for x in found if x.is_labelled], [x for x in found if not x.is_labelled]

    def usable(self, records: Iterable[Example | Dropped]) -> Iterator[Example]:
        for record in records:
            if isinstance(record, Dropped):
                self.dropped.append(record)
            elif (record.id, record.images) not in self._adopted:
                yield record

    def adopt(self, splits: dict[str, list[Example]]) -> None:
        """Take over splits that were dealt before."""
        for name, examples in splits.items():
            for example in examples:
                self._put(example, name)
                self._adopted.add((example.id, example.images))

    def deal_labelled(self, records: Iterator[Example], *, feeds_online: bool) -> Iterator[Example]:
        """Returns those that are left."""
        wanted = {name: size for name, size in self._given.items() if size}
        if len(wanted) < len(LABELLED):
            every = list(self._distinct(progress("reading the images", iterable=records)))
            if len(every) < sizes.FEWEST_LABELLED:
                raise self._too_few(f"{len(every)} usable labelled", sizes.FEWEST_LABELLED)
            wanted = sizes.labelled_sizes(self._settings, len(every), feeds_online=feeds_online)
            records = _by_picture(every)
        left = self._deal(records, wanted)
        if any(len(self.splits[name]) < (self._given[name] or 1) for name in LABELLED):
            found = sum(len(self.splits[name]) for name in LABELLED)
            parts = " + ".join(map(str, wanted.values()))
            raise self._too_few(
                f"{found} usable labelled",
                sum(wanted.values()),
                f": data.held_out + data.set_a + data.set_b = {parts}",
            )
        return left

    def deal_online(self, records: Iterator[Example]) -> None:
        if self._settings.control != "none":
            return
        free = (
            each.model_copy(update={"answer": "", "response": ""})
            for each in self._distinct(records)
            if self._is_free_for(each, ONLINE[0])
        )
        enough = islice(free, sizes.most_tries(self._settings))
        pool = list(progress("sampling questions", iterable=enough))
        half, tries = len(pool) // 2, self._settings.pairs.tries
        self._deal(_by_picture(pool), {"iter1": half, "iter2": len(pool) - half})
        if len(pool) < 2 * (tries or 1) or not self.splits["iter2"]:
            raise self._too_few(
                f"{len(pool)} further usable",
                2 * (tries or 1),
                f" for the online stages{': 2 x pairs.tries' if tries else ''}",
            )

    def _deal(self, records: Iterator[Example], wanted: dict[str, int]) -> Iterator[Example]:
        with progress("sampling the data", sum(wanted.values())) as bar:
            for record in records:
                name = next((x for x in wanted if len(self.splits[x]) < wanted[x]), None)
                owner = self.owners.get(record.images[0], "")
                if owner in wanted and not self._given.get(owner):
                    name = owner  # It may grow, rather than lose a picture's other questions.
                if name is None:
                    return chain([record], records)
                if self._is_free_for(record, name):
                    self._put(record, name)
                    bar.update()
        return records

    def _distinct(self, examples: Iterable[Example]) -> Iterator[Example]:
        """A recording has a row for every time that a question was asked."""
        seen = set()
        for example in examples:
            if (key := (example.question, example.images, str(example.json_schema))) in seen:
                self.dropped.append(Dropped(id=example.id, reason="it repeats another record"))
            else:
                seen.add(key)
                yield example

    def _is_free_for(self, example: Example, name: str) -> bool:
        if all(self.owners.get(image, name) == name for image in example.images):
            return True
        self.dropped.append(Dropped(id=example.id, reason="its picture is in another split"))
        return False

    def _put(self, example: Example, name: str) -> None:
        self.owners |= dict.fromkeys(example.images, name)
        self.splits[name].append(example)

    def _too_few(self, found: str, needed: int, reason: str = "") -> InputError:
        return InputError(
            f"The data has {found} records, and the run needs at least {needed}{reason}. No "
            f"picture may be in two splits. Dropped: {counted(self.dropped)}."
        )


def _by_picture(examples: list[Example]) -> Iterator[Example]:
    """With the questions on each picture next to each other."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.images[0]].append(example)
    return chain(*groups.values())
