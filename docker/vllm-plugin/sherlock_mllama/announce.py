"""For `--middleware sherlock_mllama.announce.Repaired`, which tells gateways that batches are safe.

vLLM only logs a plugin that fails to load, but it stops for a middleware that it cannot import.
"""

import json

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import sherlock_mllama

if not sherlock_mllama.is_registered:
    raise ImportError(
        "vLLM has not loaded the sherlock_mllama plugin, so images could cross between requests. "
        "Install it with pip beside vLLM 0.10.2, and do not leave it out of VLLM_PLUGINS."
    )


class Repaired:
    """Marks each entry of the model list, which a router passes on when it hides all else."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].endswith("/v1/models"):
            return await self.app(scope, receive, send)
        messages: list[Message] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        await self.app(scope, receive, collect)
        start, *parts = messages
        body = b"".join(part.get("body", b"") for part in parts)
        if start["status"] == 200 and scope["method"] == "GET":
            listing = json.loads(body)
            listing["data"] = [model | {"mllama_repaired": True} for model in listing["data"]]
            body = json.dumps(listing).encode()
            MutableHeaders(scope=start)["content-length"] = str(len(body))
        await send(start)
        return await send({"type": "http.response.body", "body": body})
