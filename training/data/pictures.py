"""Copies the images of sampled records into the run's folder, named by their pixels."""

import asyncio
import hashlib
import io
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import MediaLoader
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles import Profile
from training.data.examples import Dropped, Example, Unusable
from training.data.records import Found

ReadImage = Callable[[str], bytes | Path]

_DECODED_AT_ONCE = 64


@dataclass(frozen=True)
class PictureStore:
    folder: Path
    profile: Profile
    max_pixels: int

    def stored(self, records: Iterable[Found], read: ReadImage) -> Iterator[Example | Dropped]:
        """Lazily, so that a large dataset is decoded only as far as it is sampled."""

        async def store_all(chunk: list[Found]) -> list[Example | Dropped]:
            loader = MediaLoader(Limits(), self.profile.max_edge)
            return await asyncio.gather(*(self._store(each, read, loader) for each in chunk))

        records = iter(records)
        while chunk := list(islice(records, _DECODED_AT_ONCE)):
            yield from asyncio.run(store_all(chunk))

    async def _store(self, found: Found, read: ReadImage, loader: MediaLoader) -> Example | Dropped:
        example = found.example
        try:
            sources = found.sources or [await asyncio.to_thread(read, x) for x in example.images]
            pictures = await loader.load_all(sources, found.pages)
            if len(pictures) > (self.profile.max_images or loader.limits.max_images):
                raise Unusable("more images than the model takes")
        except InputError as error:
            detail = " ".join([*example.images, str(error)])
            return Dropped(id=example.id, reason="unreadable image", detail=detail)
        except Unusable as problem:
            return problem.named(example.id)
        names = [await asyncio.to_thread(self._save, picture) for picture in pictures]
        return example.model_copy(update={"images": tuple(names)})

    def _save(self, picture: Picture) -> str:
        edge = int(max(picture.size) * math.sqrt(self.max_pixels / math.prod(picture.size)))
        pixels = picture.original(edge) if edge < max(picture.pixels.size) else picture.pixels
        file = io.BytesIO()
        Picture.fitted(pixels, edge).pixels.save(file, "PNG", compress_level=1, icc_profile=None)
        name = f"{hashlib.sha256(file.getvalue()).hexdigest()[:24]}.png"
        (self.folder / name).write_bytes(file.getvalue())
        return name
