"""The endpoints."""

import asyncio
from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from sherlock_infer.app.server import documentation as docs
from sherlock_infer.app.server.errors import JsonResponse
from sherlock_infer.app.server.exchange import Exchange, Service
from sherlock_infer.app.server.openai.chat import parse_chat
from sherlock_infer.app.server.openai.request import mode_of, model_names
from sherlock_infer.app.server.openai.responses import parse_responses
from sherlock_infer.app.server.pages import render_pages
from sherlock_infer.app.server.typed import parse_typed
from sherlock_infer.core.strategy import Mode
from sherlock_infer.engines.model import Model

_HEALTH_SECONDS = 4.0

router = APIRouter()


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "sherlock-infer"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


@router.post("/v1/chat/completions", **docs.CHAT)
async def chat_completions(request: Request) -> Response:
    """`content` is the chosen answer, `reasoning` the work, and `sherlock` the full result."""
    return Exchange(request, parse_chat)


@router.post("/v1/sherlock/{mode}", **docs.TYPED)
async def ask(mode: Mode, request: Request) -> Response:
    """Answer one question, and return every attempt."""
    return Exchange(request, partial(parse_typed, mode))


@router.post("/v1/responses", **docs.RESPONSES)
async def responses(request: Request) -> Response:
    """OpenAI's Responses API. Nothing is stored, so send the whole conversation."""
    return Exchange(request, parse_responses)


@router.post("/v1/pages", **docs.PAGES)
async def pages(request: Request) -> Response:
    """The pages of PDFs and TIFFs as pictures, to draw a result's regions on."""
    return JsonResponse((await render_pages(request, _service(request))).model_dump())


@router.get("/v1/models", **docs.KEYED)
async def list_models(request: Request) -> ModelList:
    """A name for each mode that this server can run."""
    sherlock = _service(request).sherlock
    return ModelList(data=[ModelCard(id=name) for name in model_names(sherlock, sherlock.modes)])


@router.get("/v1/models/{model:path}", **docs.KEYED)
async def get_model(model: str, request: Request) -> ModelCard:
    sherlock = _service(request).sherlock
    mode_of(model, sherlock, sherlock.modes)
    return ModelCard(id=model)


@router.head("/health", include_in_schema=False)
@router.get("/health", responses={503: {"description": "Not ready to generate."}})
async def health(request: Request) -> Response:
    """200 when the generator is ready. A verifier that is down only makes verdicts `unknown`."""
    service = _service(request)
    ready = await _readiness(service)
    status = "draining" if service.admission.draining else "ok" if ready["generator"] else "down"
    return JsonResponse({"status": status, **ready}, 200 if status == "ok" else 503)


@router.get("/metrics", response_class=PlainTextResponse, **docs.KEYED)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    service = _service(request)
    for engine, is_ready in (await _readiness(service)).items():
        service.metrics.engine_up.labels(engine).set(is_ready)
        service.metrics.engine_errors.labels(engine)  # So that the first failure shows as a rise.
    for key, count in service.admission.requests_of.items():
        service.metrics.open_requests.labels(key).set(count)
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def api_page() -> Response:
    """Its addresses are relative, so that a proxy may mount the server under any path."""
    return get_swagger_ui_html(
        title="sherlock-infer",
        openapi_url="openapi.json",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="docs/static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _readiness(service: Service) -> dict[str, bool]:
    models = {"generator": service.sherlock.generator, "verifier": service.sherlock.verifier}
    checks = {name: _is_ready(model) for name, model in models.items() if model}
    return dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))


async def _is_ready(model: Model) -> bool:
    try:
        return await asyncio.wait_for(model.engine.healthy(), _HEALTH_SECONDS)
    except TimeoutError:
        return False
