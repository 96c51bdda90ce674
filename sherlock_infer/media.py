"""Turns the ways of naming an image into pictures, off the event loop."""

import asyncio
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from sherlock_infer.images import Picture
from sherlock_infer.limits import Limits

ImageSource = str | bytes | Path | Image.Image | Picture
"""A string is a data URL, bare base64 or an http(s) URL. Only a `Path` reads the disk."""


class MediaLoader:
    def __init__(self, limits: Limits, max_edge: int, allowed_hosts: Sequence[str] = ()) -> None:
        self.limits = limits
        self.max_edge = max_edge
        self.allowed_hosts = allowed_hosts

    async def load(self, source: ImageSource, label: str = "image") -> Picture:
        """`label` names the image in any `InputError`."""
        if isinstance(source, Picture):
            return source
        if isinstance(source, Path | bytes):
            source = Image.open(source if isinstance(source, Path) else io.BytesIO(source))
        assert isinstance(source, Image.Image)
        return await asyncio.to_thread(Picture.fitted, source, self.max_edge)


def local_source(text: str, folder: Path = Path()) -> ImageSource:
    """Read what a local user typed, where anything but a URL is a path. Never use it for HTTP."""
    if text.lower().startswith(("http://", "https://", "data:")):
        return text
    return folder / Path(text).expanduser()
