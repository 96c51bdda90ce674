"""What every request passes through: an id, the key check, and a line in the log and metrics."""

import hashlib
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sherlock_infer.app.server.errors import error_response
from sherlock_infer.app.server.settings import ServerSettings, is_loopback
from sherlock_infer.app.server.telemetry.logs import log, unexpected
from sherlock_infer.app.server.telemetry.metrics import Metrics
from sherlock_infer.errors import SherlockError

_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json", "/favicon.ico")
_OPEN_FOLDERS = ("/playground/", "/docs/")


@dataclass
class RequestContext:
    """One request, as `scope["context"]`. Nothing that a client wrote goes into `log_fields`."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    caller: str = ""
    key: str = "none"
    """The key's place among the server's, from 1. Even a hash would let a weak key be guessed."""
    status: int = 0
    log_fields: dict[str, Any] = field(default_factory=dict)


class RequestMiddleware:
    """Plain ASGI: Starlette's `BaseHTTPMiddleware` would hide a client's hang-up."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics
        self.origins = settings.cors_origin
        self.local_only = not settings.no_auth
        self.callers = {_digest(key): str(place) for place, key in enumerate(settings.api_key, 1)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        scope["context"] = context = RequestContext()
        started = time.perf_counter()

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                context.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", context.id.encode())]
            await send(message)

        try:
            context.caller = self._caller(scope)
            context.key = self.callers.get(context.caller, context.key)
            await self.app(scope, receive, send_with_id)
        except Exception as error:
            failure = error if isinstance(error, SherlockError) else unexpected(error, context.id)
            context.log_fields["error"] = failure.code
            if not context.status:
                await error_response(failure)(scope, receive, send_with_id)
        finally:
            self._record(scope, context, time.perf_counter() - started)
        return None

    def _caller(self, scope: Scope) -> str:
        """A hash of the request's key. Comparing hashes tells a timer nothing about the keys."""
        if scope["path"] in _OPEN_PATHS or scope["path"].startswith(_OPEN_FOLDERS):
            return ""
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        caller = _digest(key.strip())
        if not self.callers:
            self._refuse_other_sites(scope, headers)
        elif scheme.lower() != "bearer" or caller not in self.callers:
            raise SherlockError(
                "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
                code="invalid_api_key",
            )
        return caller

    def _refuse_other_sites(self, scope: Scope, headers: Headers) -> None:
        """With no key, any page that the user visits could otherwise post a form to this port."""
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if self.local_only and "origin" in headers:
            # A site that points its own name at this machine is "same-origin" to the browser.
            host = re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")
            foreign = foreign or not is_loopback(host)
        allowed = "*" in self.origins or headers.get("origin") in self.origins
        if foreign and scope["method"] == "POST" and not allowed:
            raise SherlockError(
                "Pages on other sites may not call this server, unless --cors-origin names them.",
                code="cross_origin_request",
            )

    def _record(self, scope: Scope, context: RequestContext, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.request_ended(
            route, context.key, context.status, context.log_fields.get("error"), seconds
        )
        if route in ("/health", "/metrics"):
            return
        (log.warning if context.status >= 500 else log.info)(
            "request",
            id=context.id,
            key=context.key,
            route=route,
            status=context.status,
            seconds=round(seconds, 4),
            **context.log_fields,
        )


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
