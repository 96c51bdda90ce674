"""The page at `/`. Its files hold no secret, so they are served without the API key."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse

from sherlock_infer.app import wording
from sherlock_infer.app.server.exchange import admitted_body
from sherlock_infer.app.story import Story, tell
from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import InputError

_HERE = Path(__file__).parent
_MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}
_ASSETS = {
    file.relative_to(_HERE).as_posix(): file
    for folder in ("static", "examples")
    for file in (_HERE / folder).iterdir()
    if file.suffix in _MEDIA_TYPES
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # The browser itself then refuses to turn any string, a model's included, into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # After an upgrade, old and new scripts must not mix.
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(_HERE / "static/index.html", media_type="text/html", headers=_HEADERS)


@router.get("/playground/wording.json")
async def words() -> JSONResponse:
    tables = {name: table for name, table in vars(wording).items() if name.isupper()}
    return JSONResponse(tables, headers=_HEADERS)


@router.post("/story")
async def story(request: Request) -> Story:
    """Outside /playground/, so that it needs the key like everything else that reads a body."""
    async with admitted_body(request, Trace) as (trace, _):
        if not 0 <= trace.chosen < len(trace.attempts):
            raise InputError("`chosen` names no attempt.", param="chosen")
        return await asyncio.to_thread(tell, trace)


@router.get("/playground/{name:path}")
async def asset(name: str) -> FileResponse:
    if name not in _ASSETS:
        raise HTTPException(404, "The playground has no such file.")
    file = _ASSETS[name]
    return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix], headers=_HEADERS)
