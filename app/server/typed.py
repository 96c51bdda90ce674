"""`POST /v1/sherlock/{mode}`: the method's own request, result and events."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from sherlock_infer.app.server.bodies import validate
from sherlock_infer.app.server.errors import envelope
from sherlock_infer.app.server.job import Job, RequestOptions, strategy_of
from sherlock_infer.app.server.messages import Bounded, Message, RawTurn, raw_turns
from sherlock_infer.app.server.sse import frame
from sherlock_infer.core.events import Event, Result
from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import InputError, SherlockError
from sherlock_infer.sherlock import Sherlock

_Image = str | SkipJsonSchema[bytes]


class Files(BaseModel, frozen=True):
    image: _Image | None = Field(
        None, description="An image or a PDF, as a data URL, bare base64 or an http(s) URL."
    )
    images: Annotated[list[_Image], Bounded] = Field([])

    @property
    def labelled(self) -> dict[str, str | bytes]:
        single = {} if self.image is None else {"image": self.image}
        return single | {f"images[{at}]": image for at, image in enumerate(self.images)}


class TypedRequest(Files, RequestOptions, frozen=True):
    question: str = ""
    messages: Annotated[list[Message], Bounded] | None = Field(
        None, description="OpenAI messages, instead of `question` and the images."
    )
    stream: bool = Field(False, description="Answer with typed server-sent events.")


def parse_typed(mode: Mode, fields: dict[str, Any], _: Sherlock, __: str) -> Job:
    body = validate(TypedRequest, fields)
    images = body.labelled
    if body.messages is None:
        turns = [RawTurn("user", body.question, images)]
    elif body.question or images:
        raise InputError("Send `messages`, or `question` with images: not both.", param="messages")
    else:
        turns = raw_turns(body.messages)
    strategy = strategy_of(mode, body.strategy_fields())
    return Job(turns, body, [strategy], _TypedWriter(body.stream), body.stream)


class _TypedWriter:
    def __init__(self, stream: bool) -> None:
        self.stream = stream

    def observe(self, choice: int, event: Event) -> bytes:
        return frame(event, event.type) if self.stream and not isinstance(event, Result) else b""

    def whole(self, traces: Sequence[Trace]) -> dict[str, Any]:
        return traces[0].model_dump(mode="json")

    def closing(self, traces: Sequence[Trace]) -> bytes:
        return frame(traces[0], "result")

    def failure(self, error: SherlockError) -> bytes:
        return frame(envelope(error), "error")
