"""Reads a server's event stream and its errors."""

import re
from collections.abc import AsyncGenerator
from typing import Any

import aiohttp
import orjson

from sherlock_infer.core.trace import Usage
from sherlock_infer.engines import Completion
from sherlock_infer.errors import (
    ContextOverflow,
    EngineError,
    EngineUnavailable,
    InputError,
    SherlockError,
)

_OVERFLOW = re.compile(
    r"maximum model length|max_model_len|context[ _](length|size|window)|max_tokens\W+is too large",
    re.IGNORECASE,
)
_FAILED_FINISHES = ("abort", "error", "content_filter")
_MAX_MESSAGE = 400
"""A validation error can quote the whole request, image and all."""


async def read_reply(response: aiohttp.ClientResponse) -> AsyncGenerator[str | Completion, None]:
    if response.status != 200:
        raise await read_error(response)
    pieces: list[str] = []
    logprobs: list[tuple[str, float]] = []
    finish_reason, usage, unfinished_line = None, None, b""
    # Read past [DONE] to the end, or the connection cannot be used again.
    async for block in response.content.iter_any():
        *lines, unfinished_line = (unfinished_line + block).split(b"\n")
        for line in lines:
            if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                continue
            chunk = orjson.loads(line[5:])
            if chunk.get("error"):
                raise _error(chunk)
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or ():
                finish_reason = choice.get("finish_reason") or finish_reason
                for token in (choice.get("logprobs") or {}).get("content") or ():
                    logprobs.append((token["token"], token["logprob"]))
                if piece := (choice.get("delta") or {}).get("content"):
                    pieces.append(piece)
                    yield piece
    if finish_reason is None or finish_reason in _FAILED_FINISHES:
        raise EngineError(f"The backend did not finish its reply ({finish_reason or 'cut off'}).")
    text = "".join(pieces)
    if logprobs and finish_reason == "stop" and not text.endswith(logprobs[-1][0]):
        logprobs[-1] = ("", logprobs[-1][1])  # The end-of-turn token is scored, but is not text.
    usage = usage or {"completion_tokens": len(pieces)}
    yield Completion(
        text,
        "length" if finish_reason == "length" else "stop",
        Usage.of(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
        tuple(logprobs),
    )


async def read_error(response: aiohttp.ClientResponse) -> SherlockError:
    try:
        body = await response.json(content_type=None)
    except ValueError:
        body = None  # Such as a proxy's page.
    return _error(body or response.reason, response.status)


def _error(body: Any, status: int | None = None) -> SherlockError:
    """An error in mid-stream arrives under 200, and carries its own status as `code`."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if isinstance(error, dict):
        status = status or error.get("code")
        error = error.get("message") or error
    message = " ".join(str(error)[:_MAX_MESSAGE].split())
    if _OVERFLOW.search(message):
        return ContextOverflow(message)
    if status in (400, 413, 422):
        return InputError(f"The backend refused the request: {message}")
    kind = EngineUnavailable if status in (429, 502, 503, 504) else EngineError
    return kind(f"The backend answered {status or 'with an error'}: {message}")
