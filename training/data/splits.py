"""Samples a dataset into seeded splits that share neither a record nor a picture."""

import hashlib
import io
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media.decoding import open_image
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles import Profile
from sherlock_infer.storage.journal import read_journal
from training.data.digits import write_task
from training.data.examples import Dropped, Example, Unusable
from training.data.perturbation import seeded
from training.data.records import read_examples
from training.data.sources import locate, open_images
from training.files import write_lines
from training.progress import progress, say
from training.settings import DIGITS, Data

_DECODED_AT_ONCE = 64


class Splits:
    """`held_out`, `a` and `b` have responses. `iter1` and `iter2` have only questions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.images = folder / "images"
        self.dropped = folder / "dropped.jsonl"

    def __getitem__(self, name: str) -> list[Example]:
        return list(read_journal(self.folder / f"{name}.jsonl", Example))

    @property
    def are_made(self) -> bool:
        return (self.folder / "iter2.jsonl").exists()  # It is written last.

    def make(self, data: Data, tries: int, seed: int, profile: Profile) -> None:
        """The splits are filled in turn, so other `tries` leave the labelled ones as they are."""
        sizes = {"held_out": data.held_out, "a": data.set_a, "b": data.set_b}
        sizes |= dict.fromkeys(("iter1", "iter2"), tries)
        (self.folder / "iter2.jsonl").unlink(missing_ok=True)
        self.images.mkdir(parents=True, exist_ok=True)
        file, images = self._source(data, seed, sum(sizes.values()))
        records = list(read_examples(file))
        dropped = [record for record in records if isinstance(record, Dropped)]
        usable = [record for record in records if isinstance(record, Example)]
        if data.source != DIGITS:  # Those are drawn at random, and their number follows `tries`.
            usable = [usable[index] for index in seeded(seed, "splits").permutation(len(usable))]
        with open_images(images) as read:
            stored = self._with_stored_images(iter(usable), read, data, profile)
            splits = _deal(stored, sizes, dropped)
        write_lines(self.dropped, dropped)
        if dropped:
            say(f"Dropped from {file}: {counted(dropped)}. {self.dropped} names them all.")
        if (found := sum(map(len, splits.values()))) < sum(sizes.values()):
            raise InputError(
                f"{file} has {found} usable records, and the run needs {sum(sizes.values())}: "
                f"data.held_out + data.set_a + data.set_b + 2 x pairs.tries. "
                f"Dropped: {counted(dropped)}."
            )
        used = {name for split in splits.values() for each in split for name in each.images}
        for image in set(self.images.iterdir()) - {self.images / name for name in used}:
            image.unlink()
        for name, examples in splits.items():
            if name.startswith("iter"):
                examples = [example.model_copy(update={"response": ""}) for example in examples]
            write_lines(self.folder / f"{name}.jsonl", examples)

    def _source(self, data: Data, seed: int, needed: int) -> tuple[Path, Path]:
        if data.source != DIGITS:
            return locate(data)
        file = self.folder / DIGITS / "train.jsonl"
        file.parent.mkdir(exist_ok=True)
        write_task(file, needed + needed // 50 + 1, data, seed)  # Two pictures can be the same.
        return file, file.parent

    def _with_stored_images(
        self,
        examples: Iterator[Example],
        read: Callable[[str], bytes | Path],
        data: Data,
        profile: Profile,
    ) -> Iterator[Example | Dropped]:
        def store(example: Example) -> Example | Dropped:
            try:
                if len(example.images) > (profile.max_images or Limits().max_images):
                    raise Unusable("more images than the model takes")
                pictures = [_fit(read(name), name, data, profile) for name in example.images]
            except Unusable as problem:
                return problem.named(example.id)
            return example.model_copy(update={"images": tuple(map(self._save, pictures))})

        with ThreadPoolExecutor() as pool:
            while chunk := list(islice(examples, _DECODED_AT_ONCE)):
                yield from list(pool.map(store, chunk))

    def _save(self, picture: Picture) -> str:
        file = io.BytesIO()
        picture.pixels.save(file, "PNG", compress_level=1, icc_profile=None)
        name = f"{hashlib.sha256(file.getvalue()).hexdigest()[:24]}.png"
        (self.images / name).write_bytes(file.getvalue())
        return name


def counted(dropped: Iterable[Dropped]) -> str:
    """Such as `3 x no question (first: line 7)`."""
    dropped = list(dropped)
    first = {each.reason: f"{each.id} {each.detail}".strip() for each in reversed(dropped)}
    counts = Counter(each.reason for each in dropped).most_common()
    return ", ".join(f"{n} x {why} (first: {first[why]:.200})" for why, n in counts) or "none"


def _fit(source: bytes | Path, name: str, data: Data, profile: Profile) -> Picture:
    try:
        content = source.read_bytes() if isinstance(source, Path) else source
        opened = open_image(content, Limits().max_megapixels)
        edge = max(opened.image.size) * math.sqrt(data.max_pixels / opened.pixel_count)
        return opened.decode(min(profile.max_edge, int(edge)))
    except (InputError, OSError, ValueError) as error:
        raise Unusable("unreadable image", f"{name}: {error}") from error


def _deal(
    records: Iterator[Example | Dropped], sizes: dict[str, int], dropped: list[Dropped]
) -> dict[str, list[Example]]:
    splits: dict[str, list[Example]] = {name: [] for name in sizes}
    owners: dict[str, str] = {}
    with progress("sampling the data", sum(sizes.values())) as bar:
        for name, examples in splits.items():
            while len(examples) < sizes[name] and (record := next(records, None)):
                if isinstance(record, Dropped):
                    dropped.append(record)
                elif any(owners.get(image, name) != name for image in record.images):
                    dropped.append(Dropped(id=record.id, reason="its picture is in another split"))
                else:
                    owners |= dict.fromkeys(record.images, name)
                    examples.append(record)
                    bar.update()
    return splits
