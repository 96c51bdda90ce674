"""Samples a dataset into seeded splits that share neither a record nor a picture."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

from sherlock_infer.profiles import Profile
from sherlock_infer.storage.journal import read_journal
from training.data import sizes
from training.data.dealing import Dealer
from training.data.digits import write_task
from training.data.examples import Example, counted
from training.data.pictures import PictureStore
from training.data.records import Found
from training.data.sizes import LABELLED
from training.data.sources import locate, open_images
from training.files import write_lines
from training.progress import say
from training.settings import DIGITS, Settings


class Splits:
    """`held_out`, `a` and `b` have labels. `iter1` and `iter2` have only questions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.images = folder / "images"
        self.dropped = folder / "dropped.jsonl"

    def __getitem__(self, name: str) -> list[Example]:
        return list(read_journal(self.file(name), Example))

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.jsonl"

    @property
    def are_made(self) -> bool:
        return self.file("iter2").exists()  # It is written last.

    @property
    def has_labelled(self) -> bool:
        return self.file("b").exists()

    def forget_online(self) -> None:
        self.file("iter2").unlink(missing_ok=True)

    def make(self, settings: Settings, profile: Profile) -> None:
        """Labelled splits that exist are kept, so that only the online ones are dealt again."""
        self.images.mkdir(parents=True, exist_ok=True)
        store = PictureStore(self.images, profile, settings.data.max_pixels)
        dealer = Dealer(settings)
        file, images = self._source(settings)
        labelled, unlabelled = dealer.read(file)
        other = settings.data.unlabelled and Path(settings.data.unlabelled).expanduser()
        with ExitStack() as stack:
            read = stack.enter_context(open_images(images))
            with_labels = dealer.usable(store.stored(labelled, read))
            without = dealer.usable(store.stored(unlabelled, read))
            if other:
                read = stack.enter_context(open_images(other.parent))
                every = chain(*dealer.read(other, settings.data.question or ""))
                found = _renamed(every, {x.example.id for x in unlabelled})
                without = chain(dealer.usable(store.stored(found, read)), without)
            try:
                if self.has_labelled:
                    dealer.adopt({name: self[name] for name in LABELLED})
                else:
                    # A few blank answers are gaps in the labels, and too few to train on.
                    feeds_online = not other and len(unlabelled) < len(labelled) / 10
                    with_labels = dealer.deal_labelled(with_labels, feeds_online=feeds_online)
                dealer.deal_online(without if other else chain(without, with_labels))
            finally:
                write_lines(self.dropped, dealer.dropped)
        if dealer.dropped:
            say(f"Dropped from the data: {counted(dealer.dropped)}. {self.dropped} names them all.")
        say("Splits: " + ", ".join(f"{name} {len(each)}" for name, each in dealer.splits.items()))
        for image in self.images.iterdir():
            if image.name not in dealer.owners:
                image.unlink()
        for name, examples in dealer.splits.items():
            write_lines(self.file(name), examples)

    def _source(self, settings: Settings) -> tuple[Path, Path]:
        if settings.data.source != DIGITS:
            return locate(settings.data)
        file = self.folder / DIGITS / "train.jsonl"
        file.parent.mkdir(exist_ok=True)
        needed = sum(filter(None, sizes.given_sizes(settings).values()))
        needed += sizes.most_tries(settings)
        spare = needed // 50 + 1  # Two pictures can be the same.
        write_task(file, needed + spare, settings.data, settings.seed)
        return file, file.parent


def _renamed(records: Iterable[Found], taken: set[str]) -> Iterator[Found]:
    """Two files may both number their rows."""
    for found in records:
        name = f"{found.example.id} (unlabelled)" if found.example.id in taken else found.example.id
        yield replace(found, example=found.example.model_copy(update={"id": name}))
