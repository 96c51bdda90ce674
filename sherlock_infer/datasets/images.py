"""Finds a record's images. Asking without one would go unnoticed, so any doubt is an error."""

import re
from pathlib import Path
from typing import Any

from sherlock_infer.datasets.cells import items_of, text_of
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import ImageSource, local_source

DOCUMENT_SUFFIXES = (".pdf", ".tif", ".tiff")
_JPEG, _HEIF = (".jpg", ".jpeg", ".jpe", ".jfif"), (".heic", ".heif")
PICTURE_SUFFIXES = (*_JPEG, *_HEIF, ".png", ".gif", ".bmp", ".webp", ".avif")

_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]{65,}")
_NAMES_AN_IMAGE = re.compile(
    r"(image|img|picture|pic|photo|screenshot|pdf)s?(_?(url|uri|link|file|name|path|base64|data)s?)*"
)
_NAMES_A_FILE = re.compile(r"(file|path|url|uri|attachment)s?(_?(name|path|url))?")
_NUMBERING = re.compile(r"(?<!base)(?<!base6)_?\d+|_([a-h])$|^(first|second|third|fourth)_")
_TEXT_COLUMNS = re.compile(r"question|answer|choices|hint|draft|category|[a-z]")


def is_image_column(name: str) -> bool:
    plain = _family(name)
    return bool(_NAMES_AN_IMAGE.fullmatch(plain) or _NAMES_A_FILE.fullmatch(plain))


def images_of(
    fields: dict[str, Any], shared: dict[str, Any], path: Path
) -> tuple[ImageSource, ...]:
    """`shared` has each `image` by its row's `index`: VLMEvalKit stores a shared one once."""
    folder, images = path.parent, []
    for name in _columns(fields):
        cell = fields[name]
        if name == "image" and isinstance(cell, str | int):
            cell = shared.get(text_of(cell), cell)
        elif name == "image_path" and (unpacked := folder / "images" / path.stem).is_dir():
            folder = unpacked
        images += [_image(each, name, folder) for each in _cells(cell)]
    return tuple(images)


def _columns(fields: dict[str, Any]) -> list[str]:
    """One column, or a numbered family such as `image` and `image2`."""
    families: dict[str, list[str]] = {}
    for name, cell in fields.items():
        if not _TEXT_COLUMNS.fullmatch(name) and _cells(cell):
            families.setdefault(_family(name), []).append(name)
    named = [family for family in families if _NAMES_AN_IMAGE.fullmatch(family)]
    own = [family for family in ("image", "image_path") if family in families][:1]
    if own:  # Columns such as `image_url` say where that came from. A `screenshot` is another.
        rivals = [each for each in named if not each.startswith(("image", "img"))]
        found = own + [each for each in rivals if _holds_images(fields[families[each][0]])]
    elif named or "image" in fields:
        found = named
    else:
        found = [each for each, names in families.items() if _holds_images(fields[names[0]])]
        if not found and (unsure := next(filter(_NAMES_A_FILE.fullmatch, families), None)):
            raise InputError(
                f"it has no `image`: rename `{families[unsure][0]}` if that is one, or else add "
                "an empty `image` column"
            )
    if len(found) > 1:
        listed = " and ".join(f"`{families[each][0]}`" for each in found)
        raise InputError(f"{listed} hold images: name those to be used `image`, `image2` and so on")
    return sorted(families[found[0]], key=_number) if found else []


def _family(name: str) -> str:
    return _NUMBERING.sub("", name.replace("-", "_"))


def _number(name: str) -> int:
    return int(found[1]) if (found := re.search(r"(\d{1,6})", name)) else 0


def _cells(cell: object) -> list[Any]:
    cells = [cell] if (items := items_of(cell)) is None else items
    return [each for each in cells if isinstance(each, bytes | dict) or text_of(each)]


def _holds_images(cell: object) -> bool:
    first = _cells(cell)[0]
    if not isinstance(first, str):
        return isinstance(first, bytes) or (isinstance(first, dict) and "bytes" in first)
    text = first.strip()[:4096].lower()
    is_named = text.partition("?")[0].endswith(PICTURE_SUFFIXES + DOCUMENT_SUFFIXES)
    return is_named or text.startswith(("data:", "ivborw0kggo", "/9j/", "jvberi0"))


def _image(cell: object, column: str, folder: Path) -> ImageSource:
    if isinstance(cell, dict):  # As Hugging Face datasets store an image, or OpenAI names one.
        cell = cell.get("bytes") or cell.get("path") or cell.get("url")
    if isinstance(cell, bytes):
        return cell
    if not isinstance(cell, str):
        raise InputError(f"its `{column}` is not a path, a URL or base64")
    text = text_of(cell)
    return text if _BASE64.fullmatch(text) else local_source(text.replace("\\", "/"), folder)
