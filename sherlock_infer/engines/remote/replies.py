"""Reads a server's event stream."""

from collections.abc import AsyncGenerator, Iterator
from typing import Any

import aiohttp
import orjson

from sherlock_infer.answers.thinking import CLOSE_THINKING, OPEN_THINKING
from sherlock_infer.core.trace import Usage
from sherlock_infer.engines import Completion
from sherlock_infer.engines.remote.failures import failure_of, read_failure
from sherlock_infer.errors import EngineError

_FAILED_FINISHES = ("abort", "error", "content_filter")


async def read_reply(
    response: aiohttp.ClientResponse, api_key: str = ""
) -> AsyncGenerator[str | Completion, None]:
    if response.status != 200:
        raise await read_failure(response, api_key)
    reply, unfinished_line = _Reply(), b""
    # Read past [DONE] to the end, or the connection cannot be used again.
    async for block in response.content.iter_any():
        *lines, unfinished_line = (unfinished_line + block).split(b"\n")
        for line in lines:
            if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                continue
            chunk = orjson.loads(line[5:])
            if chunk.get("error"):
                raise failure_of(chunk, api_key)
            reply.usage = chunk.get("usage") or reply.usage
            for choice in chunk.get("choices") or ():
                for piece in reply.read(choice):
                    yield piece
    if reply.finish_reason is None or reply.finish_reason in _FAILED_FINISHES:
        reason = reply.finish_reason or "cut off"
        raise EngineError(f"The backend did not finish its reply ({reason}).")
    if reply.is_thinking and reply.finish_reason != "length":
        yield reply.add(CLOSE_THINKING)
    yield reply.completion()


class _Reply:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] = {}
        self.is_thinking = self._has_answered = False
        self._pieces: list[str] = []
        self._thinking = ""
        self._logprobs: list[tuple[str, Any]] = []

    def add(self, piece: str) -> str:
        self._pieces.append(piece)
        return piece

    def read(self, choice: dict[str, Any]) -> Iterator[str]:
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        content = delta.get("content")
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        thought = _text(thought) or (isinstance(content, list) and _text(content, "thinking"))
        if thought and not self._has_answered:  # Later, its tags would land inside the answer.
            if not self.is_thinking:
                self.is_thinking = True
                yield self.add(OPEN_THINKING)
            yield self.add(thought)
        if text := _text(content) or _text(delta.get("refusal")):
            self._has_answered = self._has_answered or not text.isspace()
            if self.is_thinking and self._has_answered:
                yield self.add(CLOSE_THINKING)
                self.is_thinking, self._thinking, self._logprobs = False, "".join(self._pieces), []
            yield self.add(text)
        for token in (choice.get("logprobs") or {}).get("content") or ():
            self._logprobs.append((token.get("token") or "", token.get("logprob")))

    def completion(self) -> Completion:
        text, logprobs = "".join(self._pieces), self._logprobs
        if self.is_thinking or any(logprob is None for _, logprob in logprobs):
            logprobs = []  # A sum with a gap in it would look surer than it is.
        if logprobs and self.finish_reason == "stop" and not text.endswith(logprobs[-1][0]):
            logprobs[-1] = (
                "",
                logprobs[-1][1],
            )  # The end-of-turn token is scored, but is not text.
        if logprobs and self._thinking:
            logprobs.insert(0, (self._thinking, 0.0))  # Not scored, but they must spell the text.
        usage = self.usage or {"completion_tokens": len(self._pieces)}
        return Completion(
            text,
            "length" if self.finish_reason == "length" else "stop",
            Usage.of(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
            tuple(logprobs),
        )


def _text(content: Any, field: str = "text") -> str:
    """A string, or a list of strings and parts."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list) else [content]
    plain = field == "text"
    return "".join(
        part * plain
        if isinstance(part, str)
        else _text(part.get(field) or (part.get("refusal") if plain else None))
        for part in parts
    )
