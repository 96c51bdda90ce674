"""Any failure as a status and OpenAI's error envelope."""

import math
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.responses import Response

from sherlock_infer.errors import EngineError, EngineUnavailable, InputError, SherlockError

_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "cross_origin_request": 403,
    "model_not_found": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "request_too_large": 413,
    "schema_mismatch": 422,
    "rate_limit_exceeded": 429,
    "client_disconnected": 499,
    "engine_unavailable": 503,
    "shutting_down": 503,
    "deadline_exceeded": 504,
}
_HEADERS_OF_STATUS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "5"},
}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorEnvelope(BaseModel):
    error: ErrorDetail


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)


def status_of(error: SherlockError) -> int:
    usual = 400 if isinstance(error, InputError) else 502 if isinstance(error, EngineError) else 500
    return _STATUS_OF_CODE.get(error.code, usual)


def envelope(error: SherlockError) -> dict[str, Any]:
    status = status_of(error)
    kind = "invalid_request_error" if status < 500 else "server_error"
    kind = "rate_limit_error" if status == 429 else kind
    detail = ErrorDetail(message=str(error), type=kind, param=error.param, code=error.code)
    return {"error": detail.model_dump()}


def error_response(error: SherlockError, headers: dict[str, str] | None = None) -> Response:
    status = status_of(error)
    headers = _HEADERS_OF_STATUS.get(status, {}) | (headers or {})
    if isinstance(error, EngineUnavailable) and error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    return JsonResponse(envelope(error), status, headers)


def unsupported(name: str, why: str) -> InputError:
    return InputError(f"`{name}` is not supported: {why}", code="unsupported_parameter", param=name)
