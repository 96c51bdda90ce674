"""The page at `/`. Its files hold no secret, so they are served without the API key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, JSONResponse

from sherlock_infer.app import wording

_HERE = Path(__file__).parent
_MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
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


@router.get("/playground/{name:path}")
async def asset(name: str) -> FileResponse:
    if name not in _ASSETS:
        raise HTTPException(404, "The playground has no such file.")
    file = _ASSETS[name]
    return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix], headers=_HEADERS)
