"""`POST /v1/responses`, without the stored state."""

import itertools
import time
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field

from sherlock_infer.app.server.bodies import validate
from sherlock_infer.app.server.errors import envelope, unsupported
from sherlock_infer.app.server.job import Job
from sherlock_infer.app.server.messages import Bounded, Message, MessageRole, RawTurn, raw_turns
from sherlock_infer.app.server.openai import request as shared
from sherlock_infer.app.server.openai.content import Channel, Splitter
from sherlock_infer.app.server.sse import frame
from sherlock_infer.core.events import Event
from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import SherlockError
from sherlock_infer.sherlock import Sherlock

_REFUSED: shared.Refusals = {
    "previous_response_id": ([], shared.NO_STATE),
    "conversation": ([], shared.NO_STATE),
    "prompt": ([], shared.NO_STATE),
    "background": ([False], shared.NO_STATE),
    "context_management": ([[]], "a conversation is never shortened."),
    "truncation": (["disabled"], "a conversation is never shortened."),
    "reasoning.effort": ([], shared.NO_EFFORT),
    "text.verbosity": (["medium"], "ask for the length in the question."),
}
_TEXT_TYPES = {"content": "output_text", "reasoning": "reasoning_text"}


class Item(Message):
    """A message, or the reasoning of an earlier reply, which is skipped."""

    type: str = Field("message", max_length=100)
    role: MessageRole = "user"


class TextOptions(BaseModel):
    format: shared.OutputFormat | None = None


class ResponsesRequest(shared.OpenAIRequest):
    input: str | Annotated[list[Item], Bounded]
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1, lt=2**63, description="Bounds the answer.")
    text: TextOptions = TextOptions()
    include: Annotated[list[str], Bounded] = Field([])
    metadata: dict[str, str] = Field({}, max_length=16)


def parse_responses(fields: dict[str, Any], sherlock: Sherlock, request_id: str) -> Job:
    body = validate(ResponsesRequest, fields)
    shared.refuse_unsupported(fields, _REFUSED)
    if "message.output_text.logprobs" in body.include:
        raise unsupported("include", shared.NO_LOGPROBS)
    items = [Item(content=body.input)] if isinstance(body.input, str) else body.input
    for at, item in enumerate(items):
        if item.type not in ("message", "reasoning"):
            raise unsupported(f"input[{at}]", f"only messages are read, not `{item.type}`.")
    turns = raw_turns([item if item.type == "message" else None for item in items], "input")
    if body.instructions:
        turns.insert(0, RawTurn("system", body.instructions))
    schema = body.text.format.required_schema() if body.text.format else None
    strategy = body.strategy(sherlock, body.max_output_tokens, schema)
    splitter = body.splitter(sherlock, strategy, turns, body.max_output_tokens)
    writer = _ResponsesWriter(body, request_id, splitter)
    return Job(turns, body.sherlock, [strategy], writer, body.stream)


class _ResponsesWriter:
    """The output is a reasoning item, if there was any work to show, and then the message."""

    def __init__(self, body: ResponsesRequest, request_id: str, splitter: Splitter) -> None:
        self.stream = body.stream
        self.request_id = request_id
        self.splitter = splitter
        self.numbers = itertools.count()
        self.opened: list[Channel] = []
        self.response = {
            "id": f"resp_{request_id}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "output": [],
            "error": None,
            "incomplete_details": None,
            "store": False,
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": False,
            **body.model_dump(
                include={"model", "instructions", "max_output_tokens", "metadata"}
                | {"temperature", "top_p"}
            ),
        }
        self.opening = self._event("created", response=self.response)
        self.opening += self._event("in_progress", response=self.response)

    def observe(self, choice: int, event: Event) -> bytes:
        deltas = self.splitter.feed(event)
        if not self.stream:
            return b""
        frames, self.opening = self.opening, b""
        for channel, text in deltas:
            frames += self._open(channel) + self._text_event(channel, "delta", delta=text)
        return frames

    def whole(self, traces: Sequence[Trace]) -> dict[str, Any]:
        usage, cut = traces[0].usage, self.splitter.finish_reason == "length"
        channels: list[Channel] = ["reasoning"] if self.splitter.text("reasoning") else []
        return self.response | {
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [self._finished_item(channel) for channel in [*channels, "content"]],
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.completion_tokens,
                "output_tokens_details": {"reasoning_tokens": _reasoning_tokens(traces[0])},
                "total_tokens": usage.total_tokens,
            },
            "sherlock": traces[0].model_dump(mode="json"),
        }

    def closing(self, traces: Sequence[Trace]) -> bytes:
        response = self.whole(traces)
        frames = self._open("content") + self._close("content")
        return frames + self._event(response["status"], response=response)

    def failure(self, error: SherlockError) -> bytes:
        """The nested `error` is what makes the OpenAI SDK raise, and not end in silence."""
        detail = envelope(error)
        fields = {**detail["error"], **detail, "type": "error"}
        frames = self.opening + frame(fields | {"sequence_number": next(self.numbers)}, "error")
        failed = {"status": "failed", "error": {"code": "server_error", "message": str(error)}}
        return frames + self._event("failed", response=self.response | failed)

    def _open(self, channel: Channel) -> bytes:
        if channel in self.opened:
            return b""
        frames = self._close(self.opened[-1]) if self.opened else b""
        self.opened.append(channel)
        item = self._item(channel, "in_progress", [])
        frames += self._event("output_item.added", output_index=len(self.opened) - 1, item=item)
        return frames + self._part_event(channel, "content_part.added", part=_part(channel, ""))

    def _close(self, channel: Channel) -> bytes:
        item, text = self._finished_item(channel), self.splitter.text(channel)
        return (
            self._text_event(channel, "done", text=text)
            + self._part_event(channel, "content_part.done", part=_part(channel, text))
            + self._event("output_item.done", output_index=self.opened.index(channel), item=item)
        )

    def _finished_item(self, channel: Channel) -> dict[str, Any]:
        cut = channel == "content" and self.splitter.finish_reason == "length"
        parts = [_part(channel, self.splitter.text(channel))]
        return self._item(channel, "incomplete" if cut else "completed", parts)

    def _item(self, channel: Channel, status: str, parts: list[Any]) -> dict[str, Any]:
        item = {"id": self._item_id(channel), "status": status, "content": parts}
        if channel == "content":
            return item | {"type": "message", "role": "assistant"}
        return item | {"type": "reasoning", "summary": []}

    def _item_id(self, channel: Channel) -> str:
        return f"{'msg' if channel == 'content' else 'rs'}_{self.request_id}"

    def _text_event(self, channel: Channel, step: str, **fields: Any) -> bytes:
        fields |= {"logprobs": []} if channel == "content" else {}
        return self._part_event(channel, f"{_TEXT_TYPES[channel]}.{step}", **fields)

    def _part_event(self, channel: Channel, name: str, **fields: Any) -> bytes:
        place = {"item_id": self._item_id(channel), "output_index": self.opened.index(channel)}
        return self._event(name, **place, content_index=0, **fields)

    def _event(self, name: str, **fields: Any) -> bytes:
        kind = f"response.{name}"
        return frame({"type": kind, "sequence_number": next(self.numbers), **fields}, kind)


def _part(channel: Channel, text: str) -> dict[str, Any]:
    extras: dict[str, Any] = {"annotations": [], "logprobs": []} if channel == "content" else {}
    return {"type": _TEXT_TYPES[channel], "text": text, **extras}


def _reasoning_tokens(trace: Trace) -> int:
    chosen = trace.attempts[trace.chosen]
    answer = (
        len(chosen.answer_tokens)
        if chosen.sections or chosen.thinking
        else chosen.usage.completion_tokens
    )
    return max(0, trace.usage.completion_tokens - answer)
