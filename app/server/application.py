"""Puts the server together around a `Sherlock`."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from sherlock_infer.app import playground
from sherlock_infer.app.server import documentation, routes
from sherlock_infer.app.server.admission import Admission
from sherlock_infer.app.server.errors import error_response
from sherlock_infer.app.server.exchange import Service
from sherlock_infer.app.server.middleware import RequestMiddleware
from sherlock_infer.app.server.recording import Recorder
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.app.server.telemetry.metrics import Metrics
from sherlock_infer.core.strategy import MODES
from sherlock_infer.errors import InputError
from sherlock_infer.sherlock import Sherlock

if TYPE_CHECKING:
    from sherlock_infer.app.server.telemetry.spans import Tracing


def create_app(
    sherlock: Sherlock,
    settings: ServerSettings | None = None,
    tracing: "Tracing | None" = None,
    recorder: Recorder | None = None,
) -> FastAPI:
    settings = settings or ServerSettings()
    admission = Admission(settings)
    metrics = Metrics(admission)
    app: FastAPI = FastAPIOffline(  # Its /docs loads nothing from elsewhere.
        title="sherlock-infer",
        summary="Self-correcting answers from vision-language models.",
        version=version("sherlock-infer"),
        static_url="/docs/static",
        redoc_url=None,
        docs_url=None,
        servers=[{"url": "."}],  # Beside openapi.json, wherever a proxy has put that.
        exception_handlers={HTTPException: _no_route, RequestValidationError: _no_mode},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(sherlock, settings, admission, metrics, tracing, recorder)
    app.include_router(routes.router)
    app.include_router(playground.router)
    app.add_middleware(RequestMiddleware, settings=settings, metrics=metrics)
    if settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["x-request-id", "x-should-retry", "retry-after"],
        )
    components = app.openapi().setdefault("components", {})
    for kind, entries in documentation.components().items():
        components.setdefault(kind, {}).update(entries)
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    code = "method_not_allowed" if error.status_code == 405 else "not_found"
    message = (
        f"There is no {request.method} {request.scope['path'][:200]}. /docs lists what there is."
    )
    return error_response(InputError(message, code=code), dict(error.headers or {}))


async def _no_mode(request: Request, error: RequestValidationError) -> Response:
    """The mode in a path is all that FastAPI validates itself."""
    message = f"There is no such mode. The modes are {', '.join(MODES)}."
    return error_response(InputError(message, code="not_found", param="mode"))
