"""`POST /v1/chat/completions`."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field

from sherlock_infer.app.server.bodies import validate
from sherlock_infer.app.server.errors import envelope
from sherlock_infer.app.server.job import Job
from sherlock_infer.app.server.messages import Bounded, Message, raw_turns
from sherlock_infer.app.server.openai import request as shared
from sherlock_infer.app.server.openai.content import Splitter
from sherlock_infer.app.server.sse import frame
from sherlock_infer.core.events import Event
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Trace, Usage
from sherlock_infer.errors import InputError, SherlockError
from sherlock_infer.sherlock import Sherlock

_NO_PENALTY = "a correction must be free to repeat its draft."
_REFUSED: shared.Refusals = {
    "frequency_penalty": ([0], _NO_PENALTY),
    "presence_penalty": ([0], _NO_PENALTY),
    "logit_bias": ([{}], "token ids differ between the models that a request may use."),
    "logprobs": ([False], shared.NO_LOGPROBS),
    "function_call": (["auto", "none"], shared.NO_TOOLS),
    "web_search_options": ([], shared.NO_TOOLS),
    "modalities": ([["text"], []], "replies are text."),
    "audio": ([], "replies are text."),
    "reasoning_effort": ([], shared.NO_EFFORT),
    "verbosity": (["medium"], "ask for the length in the question."),
}
_SEED_STEP = 1_000_003
"""Attempts of one choice take consecutive seeds, so choices start far apart."""
_DONE = b"data: [DONE]\n\n"

_StopText = Annotated[str, Field(max_length=256)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class NamedSchema(BaseModel):
    schema_: dict[str, Any] | None = Field(None, alias="schema")


class ResponseFormat(shared.OutputFormat):
    json_schema: NamedSchema | None = None

    def required_schema(self) -> dict[str, Any] | None:
        named = self.type == "json_schema" and self.json_schema and self.json_schema.schema_
        return named or super().required_schema()


class Function(BaseModel):
    name: str = ""
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    function: Function = Function()


class ChatRequest(shared.OpenAIRequest):
    messages: Annotated[list[Message], Bounded]
    max_tokens: int | None = Field(None, ge=1, description="Bounds `content`.")
    max_completion_tokens: int | None = Field(None, ge=1, description="Bounds `content`.")
    n: int = Field(1, ge=1, description="Independent runs of the mode.")
    stop: _StopText | Annotated[list[_StopText], Field(max_length=16)] = Field([])
    response_format: ResponseFormat = ResponseFormat(type="text")
    stream_options: StreamOptions = StreamOptions()
    tools: list[Tool] = Field([])
    tool_choice: Tool | str = Field("auto", description="A named function is a JSON schema.")

    @property
    def forced_function(self) -> Function | None:
        """Instructor and others ask for JSON by forcing a call to a function."""
        name = isinstance(self.tool_choice, Tool) and self.tool_choice.function.name
        return next(
            (each.function for each in self.tools if each.function.name == name != ""), None
        )

    def required_schema(self) -> dict[str, Any] | None:
        if function := self.forced_function:
            return function.parameters or {"type": "object"}
        return self.response_format.required_schema()


def parse_chat(fields: dict[str, Any], sherlock: Sherlock, request_id: str) -> Job:
    body = validate(ChatRequest, fields)
    honoured = {"tool_choice": None} if body.forced_function else {}
    shared.refuse_unsupported(fields | honoured, _REFUSED)
    max_tokens = body.max_completion_tokens or body.max_tokens
    strategy = body.strategy(sherlock, max_tokens, body.required_schema())
    strategies = _choices(strategy, body.n, sherlock.limits.max_samples)
    stop = [body.stop] if isinstance(body.stop, str) else body.stop
    stop = stop if strategy.json_schema is None else []  # JSON that is cut fits no schema.
    turns = raw_turns(body.messages)
    splitters = [body.splitter(sherlock, strategy, turns, max_tokens, stop) for _ in strategies]
    writer = _ChatWriter(body, request_id, splitters)
    return Job(turns, body.sherlock, strategies, writer, body.stream)


def _choices(strategy: Strategy, n: int, max_samples: int) -> list[Strategy]:
    at_once = n * (strategy.samples if strategy.mode == "vote" else 1)
    if n > 1 and at_once > max_samples:
        raise InputError(
            f"`n` asks for {at_once} samples, over the limit of {max_samples} (--max-samples).",
            code="limit_exceeded",
            param="n",
        )
    if strategy.seed is None:
        return [strategy] * n
    seeds = [(strategy.seed + choice * _SEED_STEP) % 2**63 for choice in range(n)]
    return [strategy.model_copy(update={"seed": seed}) for seed in seeds]


class _ChatWriter:
    """Chunks have no event type and deltas no integers: either breaks the OpenAI SDK's loop."""

    def __init__(self, body: ChatRequest, request_id: str, splitters: list[Splitter]) -> None:
        self.stream = body.stream
        self.include_usage = bool(body.stream_options.include_usage)
        self.splitters = splitters
        self.function = body.forced_function
        self.head = {
            "id": f"chatcmpl-{request_id}",
            "created": int(time.time()),
            "model": body.model,
        }
        self.chunk = self.head | {"object": "chat.completion.chunk"}
        if self.include_usage:
            self.chunk["usage"] = None
        self.opening = b"".join(
            self._delta(choice, {"role": "assistant", "content": ""})
            for choice in range(len(splitters) * self.stream)
        )

    def observe(self, choice: int, event: Event) -> bytes:
        deltas = self.splitters[choice].feed(event)
        if not self.stream:
            return b""
        frames, self.opening = self.opening, b""
        for channel, text in deltas:
            delta = (
                self._answer(choice, text, index=0) if channel == "content" else _reasoning(text)
            )
            frames += self._delta(choice, delta)
        return frames

    def whole(self, traces: Sequence[Trace]) -> dict[str, Any]:
        results = [orjson.Fragment(trace.model_dump_json()) for trace in traces]
        choices = []
        for index, splitter in enumerate(self.splitters):
            message: dict[str, Any] = {"role": "assistant", "content": None, "refusal": None}
            message |= self._answer(index, splitter.text("content"))
            message |= _reasoning(splitter.text("reasoning") or None)
            choice = _choice(index, splitter.finish_reason, message=message)
            choices.append(choice | {"sherlock": results[index]} if len(traces) > 1 else choice)
        reply = {"object": "chat.completion", "choices": choices, "usage": _usage(traces)}
        return self.head | reply | {"sherlock": results[0]}

    def closing(self, traces: Sequence[Trace]) -> bytes:
        frames = b""
        for index, (splitter, trace) in enumerate(zip(self.splitters, traces, strict=True)):
            choice = _choice(index, splitter.finish_reason, delta={})
            frames += frame(self.chunk | {"choices": [choice], "sherlock": trace})
        if self.include_usage:
            frames += frame(self.chunk | {"choices": [], "usage": _usage(traces)})
        return frames + _DONE

    def failure(self, error: SherlockError) -> bytes:
        return frame(envelope(error)) + _DONE

    def _answer(self, choice: int, text: str, **place: int) -> dict[str, Any]:
        """A JSON answer comes in one piece, so a call is never split."""
        if not self.function:
            return {"content": text}
        call = {"id": f"call-{self.head['id']}-{choice}", "type": "function", **place}
        return {
            "tool_calls": [call | {"function": {"name": self.function.name, "arguments": text}}]
        }

    def _delta(self, choice: int, delta: dict[str, Any]) -> bytes:
        return frame(self.chunk | {"choices": [_choice(choice, None, delta=delta)]})


def _choice(index: int, finish_reason: str | None, **fields: Any) -> dict[str, Any]:
    return {"index": index, **fields, "logprobs": None, "finish_reason": finish_reason}


def _reasoning(text: str | None) -> dict[str, Any]:
    return {"reasoning": text, "reasoning_content": text}


def _usage(traces: Sequence[Trace]) -> dict[str, int]:
    return sum((trace.usage for trace in traces), Usage()).model_dump()
