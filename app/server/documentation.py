"""The OpenAPI description. An exchange reads its own body, so FastAPI cannot infer these."""

from typing import Any

from PIL import Image
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from sherlock_infer.app.server.errors import ErrorEnvelope
from sherlock_infer.app.server.openai.chat import ChatRequest
from sherlock_infer.app.server.openai.responses import ResponsesRequest
from sherlock_infer.app.server.pages import PageList, PagesRequest
from sherlock_infer.app.server.typed import TypedRequest
from sherlock_infer.core.trace import Trace
from sherlock_infer.media.picture import Picture

_REFERENCE = "#/components/schemas/{model}"
_MODELS: tuple[type[BaseModel], ...] = (
    TypedRequest,
    ChatRequest,
    ResponsesRequest,
    PagesRequest,
    PageList,
    Trace,
    ErrorEnvelope,
)


def components() -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(model, "validation") for model in _MODELS], ref_template=_REFERENCE
    )
    key = {"type": "http", "scheme": "bearer", "description": "Needed with --api-key."}
    return {"schemas": schemas["$defs"], "securitySchemes": {"apiKey": key}}


def _reference(model: type[BaseModel]) -> dict[str, Any]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _json(schema: dict[str, Any], **examples: Any) -> dict[str, Any]:
    named = {name: {"value": value} for name, value in examples.items()}
    return {"application/json": {"schema": schema, **({"examples": named} if named else {})}}


def _operation(body: dict[str, Any], reply: dict[str, Any]) -> dict[str, Any]:
    content: dict[str, Any] = _json(reply) | {"text/event-stream": {}}
    return {
        "responses": {200: {"description": "The reply, or its stream.", "content": content}}
        | KEYED["responses"],
        "openapi_extra": {"requestBody": {"required": True, "content": body}}
        | KEYED["openapi_extra"],
    }


def _openai_reply(name: str) -> dict[str, Any]:
    return {
        "type": "object",
        "description": f"OpenAI's `{name}` object, with the full result beside its fields.",
        "properties": {"object": {"const": name}, "sherlock": _reference(Trace)},
        "required": ["object", "sherlock"],
    }


_IMAGE = Picture(Image.new("RGB", (32, 32), "red")).url
_QUESTION = "What colour is this image?"
_FAILURE = {"description": "OpenAI's error envelope.", "content": _json(_reference(ErrorEnvelope))}
_FORM = {
    "type": "object",
    "properties": {
        "image": {"type": "string", "format": "binary"},
        "question": {"type": "string", "examples": [_QUESTION]},
    },
}
_CHAT_PARTS = [
    {"type": "image_url", "image_url": {"url": _IMAGE}},
    {"type": "text", "text": _QUESTION},
]
_CHAT = {"model": "sherlock-correct", "messages": [{"role": "user", "content": _CHAT_PARTS}]}
_INPUT_PARTS = [
    {"type": "input_image", "image_url": _IMAGE},
    {"type": "input_text", "text": _QUESTION},
]

KEYED: dict[str, Any] = {
    "responses": {"4XX": _FAILURE, "5XX": _FAILURE},
    "openapi_extra": {"security": [{"apiKey": []}, {}]},
}
TYPED = _operation(
    _json(
        _reference(TypedRequest),
        question={"image": _IMAGE, "question": _QUESTION, "rounds": 2},
        draft={"image": _IMAGE, "question": _QUESTION, "draft": "It is blue."},
        stream={"image": _IMAGE, "question": _QUESTION, "stream": True},
    )
    | {"multipart/form-data": {"schema": _FORM}},
    _reference(Trace),
)
PAGES = _operation(_json(_reference(PagesRequest), image={"image": _IMAGE}), _reference(PageList))
del PAGES["responses"][200]["content"]["text/event-stream"]
CHAT = _operation(
    _json(
        _reference(ChatRequest),
        question=_CHAT | {"sherlock": {"rounds": 2}},
        stream=_CHAT | {"stream": True, "stream_options": {"include_usage": True}},
    ),
    _openai_reply("chat.completion"),
)
RESPONSES = _operation(
    _json(
        _reference(ResponsesRequest),
        question={"model": "sherlock", "input": [{"role": "user", "content": _INPUT_PARTS}]},
    ),
    _openai_reply("response"),
)
