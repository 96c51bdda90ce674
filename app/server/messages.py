"""OpenAI's messages, in the forms that clients really send, as a question with its history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from sherlock_infer.app.server.errors import unsupported
from sherlock_infer.core.question import Question, Role, Turn
from sherlock_infer.errors import InputError
from sherlock_infer.media.choice import PageChoice
from sherlock_infer.media.loading import MediaLoader
from sherlock_infer.media.picture import Picture

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "user": "user",
    "tool": "user",
    "function": "user",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_IMAGE_PARTS = ("image_url", "input_image")
_FILE_PARTS = ("file", "input_file")

MessageRole = Literal["system", "developer", "user", "assistant", "tool", "function"]
Bounded = Field(max_length=10_000, fail_fast=True)


class ImageUrl(BaseModel):
    url: str


class File(BaseModel):
    file_data: str | None = Field(None, description="A PDF or an image, as a data URL or base64.")
    file_url: str | None = None


class Part(File):
    """A part of a chat message, or of a Responses one."""

    type: str = Field(max_length=100, examples=["text", "image_url"])
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | str | None = None
    file: File | None = None


class Message(BaseModel):
    role: MessageRole
    content: str | Annotated[list[Part | str], Bounded] | None = None


@dataclass
class RawTurn:
    """A turn whose images are not loaded yet. Each is keyed by its place in the request."""

    role: Role
    text: str
    images: dict[str, str | bytes] = field(default_factory=dict)


def raw_turns(messages: Sequence[Message | None], name: str = "messages") -> list[RawTurn]:
    """The last of the turns is the user's question. A message that is None is skipped."""
    turns = [_raw_turn(each, f"{name}[{at}]") for at, each in enumerate(messages) if each]
    spoken = [turn for turn in turns if turn.role != "system"]
    while spoken and spoken[-1].role == "assistant" and not spoken[-1].text.strip():
        spoken.pop()
    if not spoken or spoken[-1].role != "user":
        raise InputError(
            f"`{name}` must end with a user message. To correct a response, send it as `draft`.",
            param=name,
        )
    turns = [*(turn for turn in turns if turn is not spoken[-1]), spoken[-1]]
    strays: dict[str, Any] = {}
    for turn in turns:  # Chat templates take images in user turns only.
        images = strays | turn.images
        turn.images, strays = (images, {}) if turn.role == "user" else ({}, images)
    return [turn for turn in turns[:-1] if turn.text.strip() or turn.images] + turns[-1:]


async def load_question(
    turns: Sequence[RawTurn],
    draft: str | None,
    pages: PageChoice,
    media: MediaLoader,
    on_picture: Callable[[Picture], None],
) -> Question:
    sources = {label: source for turn in turns for label, source in turn.images.items()}
    files = await media.load_files(sources, pages, on_picture)
    *history, last = (
        Turn(turn.role, turn.text, tuple(each for label in turn.images for each in files[label]))
        for turn in turns
    )
    return Question(last.text, last.images, tuple(history), draft)


def _raw_turn(message: Message, name: str) -> RawTurn:
    parts = message.content if isinstance(message.content, list) else [message.content or ""]
    texts: list[str] = []
    marked: list[str] = []
    images: dict[str, str | bytes] = {}
    layout = ""
    for at, part in enumerate(parts):
        label = f"{name}.content[{at}]"
        if isinstance(part, str) or part.type in _TEXT_PARTS:
            text = part if isinstance(part, str) else part.text or part.refusal or ""
            if text.strip():
                texts.append(text)
                marked.append(text)
                layout += "t"
        else:
            images[label] = _image_source(part, label)
            marked.append(f"(image {len(images)})")
            layout += "i"
    # Images move before the text. Where text stood between them, markers keep their places.
    interleaved = "t" in layout.strip("t")
    return RawTurn(_ROLES[message.role], "\n".join(marked if interleaved else texts), images)


def _image_source(part: Part, label: str) -> str:
    if part.type in _FILE_PARTS:
        file = part.file or part
        if source := file.file_data or file.file_url:
            return source
        raise InputError(f"{label} has no `file_data`. File ids are not supported.", param=label)
    if part.type not in _IMAGE_PARTS:
        raise unsupported(label, f"only text, images and PDFs are read, not `{part.type}`.")
    if part.image_url is None:
        raise InputError(f"{label} has no `image_url`. File ids are not supported.", param=label)
    return part.image_url if isinstance(part.image_url, str) else part.image_url.url
