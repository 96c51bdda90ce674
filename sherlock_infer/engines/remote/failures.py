"""A server's errors as ours, in words that are safe to show to a client."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from sherlock_infer.errors import (
    ContextOverflow,
    EngineError,
    EngineUnavailable,
    InputError,
    RateLimited,
    SherlockError,
)

_OVERFLOW = re.compile(
    r"maximum model length|max_model_len|context[ _](length|size|window)|max_tokens\W+is too large",
    re.IGNORECASE,
)
_MAX_MESSAGE = 400
"""A validation error can quote the whole request, image and all."""


async def read_failure(response: aiohttp.ClientResponse, api_key: str) -> SherlockError:
    try:
        body = await response.json(content_type=None)
    except ValueError:
        body = None  # Such as a proxy's page.
    failure = failure_of(body or response.reason, api_key, response.status)
    if isinstance(failure, EngineUnavailable):
        failure.retry_after = _retry_after(response.headers)
    return failure


def failure_of(body: Any, api_key: str, status: int | None = None) -> SherlockError:
    """An error in mid-stream arrives under 200, and carries its own status as `code`."""
    error = body.get("error", body) if isinstance(body, dict) else body
    code = error.get("code") if isinstance(error, dict) else None
    status = status or (int(str(code)) if str(code).isdecimal() else None)
    if status in (401, 403) or code == "invalid_api_key":
        # Its words are left out, since they may quote a part of the key.
        if status == 403:  # Some servers refuse a single request so.
            return EngineError("The backend does not allow its key this request (403).")
        return EngineUnavailable("The backend refused its key (401).")
    message = str(error.get("message") or error if isinstance(error, dict) else error)
    message = message.replace(api_key, "[key]") if api_key else message
    message = " ".join(message[:_MAX_MESSAGE].split())
    if status != 429 and _OVERFLOW.search(message):
        return ContextOverflow(message)
    if status in (400, 413, 422) and code != "model_not_found":
        return InputError(f"The backend refused the request: {message}")
    kind = EngineError
    if status in (404, 429, 502, 503, 504) or code == "model_not_found":
        kind = RateLimited if status == 429 and code != "insufficient_quota" else EngineUnavailable
    return kind(f"The backend answered {status or 'with an error'}: {message}")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value, seconds = headers.get("Retry-After", ""), math.nan
    with suppress(ValueError, OverflowError):
        seconds = parsedate_to_datetime(value).timestamp() - time.time()
    with suppress(ValueError):
        seconds = float(value)
    return max(seconds, 0) if math.isfinite(seconds) else None
