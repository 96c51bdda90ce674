"""A scripted OpenAI server on loopback that poses as vLLM 0.36, vLLM 0.10.2 or a plain server.

In a test: `async with FakeBackend("first reply", "second") as backend:`, then `backend.url`.
As a process: `python -m tests.fake_backend --help`. It prints its URL once it listens, and
`GET /stats` gives its counters.
"""

import argparse
import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import orjson
import uvloop
from aiohttp import web

DIALECTS = ("0.36.0", "0.10.2", "plain")
OPENAI_FIELDS = {
    *("model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens", "n"),
    *("temperature", "top_p", "seed", "stop", "logprobs", "response_format", "user"),
}
END_OF_TURN = "<|end|>"


@dataclass
class Answer:
    text: str = ""
    delay: float = 0
    """Seconds before each piece."""
    logprob: float = -0.1
    """Of each token."""
    status: int = 200
    """Any other sends `error` in place of a stream."""
    error: str | None = None
    """Sent in the stream, after the text."""
    finish_reason: str | None = "stop"
    dies: bool = False
    """The connection drops after the text."""
    choices: tuple[dict, ...] = ()
    """Sent as they are, before the text."""
    headers: dict | None = None
    """Sent with an error."""


class FakeBackend:
    """Plays its replies in order and repeats the last. Each is a string, an `Answer`, or a
    function from the request's body to one of those."""

    def __init__(
        self,
        *replies,
        dialect="0.36.0",
        model="scripted",
        port=0,
        api_key=None,
        context=100_000,
        refuses=(),
        record=True,
    ):
        self.replies, self.dialect, self.port = replies or ("42",), dialect, port
        self.models = [{"id": model, "object": "model", "created": 0, "owned_by": "someone"}]
        self.api_key, self.context, self.refuses, self.record = api_key, context, refuses, record
        self.requests, self.headers = [], []
        self.stats = Counter(calls=0, active=0, aborted=0)
        self.cached_images = set()
        self.is_healthy = True
        self.most_active = 0
        self.template_end = []
        self.image_token = None
        """What /tokenize makes of any text, where there is one."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    async def start(self):
        """After `stop`, it comes back on the same port with an empty cache."""
        self.cached_images.clear()
        app = web.Application(client_max_size=1 << 30)
        app.router.add_get("/stats", self._describe)
        app.router.add_get("/v1/models", self._describe)
        app.router.add_post("/v1/chat/completions", self._chat)
        if self.dialect != "plain":
            app.router.add_get("/version", self._describe)
            app.router.add_get("/health", self._describe)
            app.router.add_post("/tokenize", self._tokenize)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        """Drops its connections, as a killed process does."""
        for connection in self._runner.server.connections if self._runner.server else ():
            connection.force_close()
        await self._runner.cleanup()

    __aenter__ = start

    async def __aexit__(self, *_):
        await self.stop()

    async def _describe(self, request):
        if request.path == "/v1/models" and not self._has_key(request):
            return _error(401, "Unauthorized")
        listing = {"object": "list", "data": self.models}
        pages = {"/stats": self.stats, "/version": {"version": self.dialect}, "/v1/models": listing}
        return web.json_response(pages.get(request.path), status=200 if self.is_healthy else 503)

    async def _tokenize(self, request):
        if self.template_end and "messages" in await request.json():
            return web.json_response({"token_strs": self.template_end})
        return web.json_response(
            {"tokens": self.image_token}, status=200 if self.image_token else 404
        )

    def _has_key(self, request):
        return not self.api_key or request.headers.get("Authorization") == f"Bearer {self.api_key}"

    async def _chat(self, request):
        body = orjson.loads(await request.read())
        if self.record:
            self.requests.append(body)
            self.headers.append(request.headers)
        if not self._has_key(request):
            return _error(401, "Unauthorized")
        if body.get("model", self.models[0]["id"]) not in [each["id"] for each in self.models]:
            return _error(404, f"The model `{body['model']}` does not exist.")
        used = sum(len(part.get("text", "")) // 4 + 1 for part in _parts(body))
        if refusal := self._refusal(body, used):
            return _error(400, refusal)
        answer = self.replies[min(self.stats["calls"], len(self.replies) - 1)]
        answer = answer(body) if callable(answer) else answer
        answer = Answer(answer) if isinstance(answer, str) else answer
        self.stats["calls"] += 1
        if answer.status != 200:
            return _error(answer.status, answer.error, answer.headers)
        self.stats["active"] += 1
        self.most_active = max(self.most_active, self.stats["active"])
        try:
            return await self._answer(request, body, answer, used)
        except (asyncio.CancelledError, ConnectionError):
            self.stats["aborted"] += 1
            raise asyncio.CancelledError from None
        finally:
            self.stats["active"] -= 1

    def _refusal(self, body, used):
        unknown = set(body) - OPENAI_FIELDS if self.dialect == "plain" else set()
        if refused := unknown | set(self.refuses) & set(body):
            return f"Unrecognized request argument: {min(refused)}"
        if self.dialect == "0.10.2" and "cache_salt" in body:
            return "Parameter 'cache_salt' is not supported with this instance of vLLM."
        if self.dialect == "0.36.0" and (body.get("max_tokens") or 0) > self.context:
            return f"max_tokens cannot be greater than max_model_len={self.context}."
        if used + (1 if self.dialect == "0.36.0" else body.get("max_tokens") or 1) > self.context:
            return f"This model's maximum context length is {self.context} tokens."
        for part in _parts(body) if self.record else ():
            if part.get("image_url"):
                self.cached_images.add(part.get("uuid"))
            elif part["type"] == "image_url" and part.get("uuid") not in self.cached_images:
                return "Cache miss for image at index 0 but data is not provided."
        return None

    async def _answer(self, request, body, answer, used):
        text, finish_reason = answer.text, answer.finish_reason
        for stop in body.get("stop") or ():
            before, found, _ = text.partition(stop)
            text = before + (found if body.get("include_stop_str_in_output") else "")
        pieces = re.findall(r"<[^<>]*>|\s*[^\s<]+|\s+|<", text)
        room = min(body.get("max_tokens") or self.context, self.context - used)
        if len(pieces) > room:
            pieces, finish_reason = pieces[:room], "length"
        usage = {"prompt_tokens": used, "completion_tokens": len(pieces)}
        usage["total_tokens"] = used + len(pieces)
        model = self.models[0]["id"]
        if not body.get("stream"):
            await asyncio.sleep(answer.delay * len(pieces))
            message = {"role": "assistant", "content": "".join(pieces)}
            choice = {"index": 0, "message": message, "finish_reason": finish_reason}
            return web.json_response(_envelope(model, "", choices=[choice], usage=usage))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        logprob = answer.logprob if body.get("logprobs") else None
        for choice in answer.choices:
            await response.write(_event({"choices": [choice]}))
        for piece in pieces:
            if answer.delay:
                await asyncio.sleep(answer.delay)
            await response.write(_chunk(model, piece, piece, logprob, None))
        if answer.dies:
            request.transport.close()
            return response
        if answer.error:
            ending = _event({"error": {"message": answer.error, "code": 500}})
        else:
            ended = finish_reason == "stop" and text == answer.text and self.dialect != "plain"
            ending = _chunk(model, "", END_OF_TURN, logprob if ended else None, finish_reason)
            if (body.get("stream_options") or {}).get("include_usage"):
                ending += _event(_envelope(model, ".chunk", choices=[], usage=usage))
        await response.write_eof(ending + b"data: [DONE]\n\n")
        return response


def last_text(body):
    """The text of the request's last turn."""
    return "".join(part.get("text", "") for part in _parts({"messages": body["messages"][-1:]}))


def _parts(body):
    for message in body["messages"]:
        content = message.get("content") or ""
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


@lru_cache(maxsize=4096)
def _chunk(model, piece, token, logprob, finish_reason):
    choice = {"index": 0, "delta": {"content": piece}, "finish_reason": finish_reason}
    if logprob is not None:
        scored = {"token": token, "logprob": logprob, "bytes": list(token.encode())}
        choice["logprobs"] = {"content": [scored | {"top_logprobs": []}]}
    return _event(_envelope(model, ".chunk", choices=[choice]))


def _envelope(model, suffix, **fields):
    kind = f"chat.completion{suffix}"
    return {"id": "chatcmpl-0", "object": kind, "created": 0, "model": model, **fields}


def _event(data):
    return b"data: " + orjson.dumps(data) + b"\n\n"


def _error(status, message, headers=None):
    body = {"error": {"message": message, "code": status}}
    return web.json_response(body, status=status, headers=headers)


async def _serve(options):
    def answer(body):
        text = last_text(body) if options.echo else options.reply
        return Answer(text + " word" * options.words, options.delay)

    settings = {name: getattr(options, name) for name in ("dialect", "model", "port")}
    async with FakeBackend(answer, record=False, **settings) as backend:
        print(backend.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A scripted OpenAI server on loopback.")
    parser.add_argument("--port", type=int, default=0, help="0 takes a free one")
    parser.add_argument("--dialect", choices=DIALECTS, default=DIALECTS[0])
    parser.add_argument("--model", default="scripted")
    parser.add_argument("--reply", default="42")
    parser.add_argument("--echo", action="store_true", help="reply with the last turn's text")
    parser.add_argument("--words", type=int, default=0, help="add this many one-word pieces")
    parser.add_argument("--delay", type=float, default=0, help="seconds before each piece")
    uvloop.run(_serve(parser.parse_args()))
