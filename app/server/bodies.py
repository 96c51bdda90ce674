"""From a request's bytes to a validated model, within the limits on size and time."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError, SherlockError
from sherlock_infer.media.sizes import check_bytes, max_bytes

UPLOAD_SECONDS = 120.0
BODY_COPIES = 3
"""A body is in memory as bytes, as parsed text and as decoded base64."""
_MAX_JSON_VALUES = 2_000_000
_JSON_FORM_FIELDS = ("messages", "json_schema")

Body = TypeVar("Body", bound=BaseModel)


def client_disconnected() -> SherlockError:
    return SherlockError("The client hung up.", code="client_disconnected")


async def read_fields(
    request: Request, limits: Limits, on_bytes: Callable[[int], None]
) -> dict[str, Any]:
    """A JSON object or a multipart form. A field that is null counts as left out."""
    check_bytes(limits, int(request.headers.get("content-length", 0)), "The request body")

    async def chunks() -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            check_bytes(limits, size, "The request body")
            on_bytes(len(chunk))
            yield chunk

    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _form_fields(request, chunks(), max_bytes(limits))
            fields = _parse_json(b"".join([chunk async for chunk in chunks()]), "The body")
    except TimeoutError:
        message = f"The request body did not arrive within {UPLOAD_SECONDS:g} s."
        raise InputError(message, code="request_timeout") from None
    except ClientDisconnect:
        raise client_disconnected() from None
    if not isinstance(fields, dict):
        raise InputError("The body must be a JSON object.", code="invalid_json")
    return {name: value for name, value in fields.items() if value is not None}


def validate(model: type[Body], fields: dict[str, Any]) -> Body:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        # Of a union's errors, the deepest is from the member that the sender meant.
        problem = max(error.errors(include_input=False), key=lambda each: len(each["loc"]))
    name = _path(fields, problem["loc"], problem["type"] == "missing")
    if problem["type"] == "extra_forbidden":
        raise InputError(f"Unknown field `{name}`.", code="unknown_parameter", param=name)
    if problem["type"] == "missing":
        raise InputError(f"`{name}` is required.", code="missing_required_parameter", param=name)
    raise InputError(f"`{name}`: {problem['msg'][:300]}.", param=name)


def _path(value: Any, location: tuple[int | str, ...], is_missing: bool) -> str:
    """The location less pydantic's labels for union members, which are no part of the body."""
    path = ""
    for position, step in enumerate(location, start=1):
        if isinstance(step, int) and isinstance(value, list):
            path, value = f"{path}[{step}]", value[step]
        elif isinstance(value, dict) and (
            step in value or (is_missing and position == len(location))
        ):
            path, value = f"{path}.{step}", value.get(step)
    return path.removeprefix(".")[:200]


def _parse_json(data: bytes, what: str) -> Any:
    # A value costs fifty times its bytes once parsed, so the size limit alone does not bound it.
    if len(data) > _MAX_JSON_VALUES and sum(map(data.count, b",[{")) > _MAX_JSON_VALUES:
        message = f"{what} is over the limit of {_MAX_JSON_VALUES:,} JSON values."
        raise InputError(message, code="request_too_large")
    try:
        return from_json(data, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}.", code="invalid_json") from None


async def _form_fields(
    request: Request, chunks: AsyncGenerator[bytes, None], limit: int
) -> dict[str, Any]:
    parser = MultiPartParser(request.headers, chunks, max_part_size=limit)
    parser.spool_max_size = limit  # Users' images are never written to disk.
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise InputError(f"The multipart body is not valid: {error}") from None
    fields: dict[str, Any] = {}
    for name, item in form.multi_items():
        value = item if isinstance(item, str) else await item.read()
        if name in ("image", "images", "images[]", "file", "files", "files[]"):
            fields.setdefault("images", []).append(value)
        elif name in _JSON_FORM_FIELDS:
            fields[name] = _parse_json(value.encode() if isinstance(value, str) else value, name)
        elif name == "checkers" and value:
            fields.setdefault(name, []).append(value)
        elif value:  # A browser sends the form's blank fields too.
            fields[name] = value
    await form.close()
    if len(fields.get("images", ())) == 1 and ("image" in form or "file" in form):
        (fields["image"],) = fields.pop("images")
    return fields
