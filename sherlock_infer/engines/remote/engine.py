"""One server's chat endpoint as an engine."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Set
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
import orjson

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, EngineInfo, Sampling, Session
from sherlock_infer.engines.remote import discovery
from sherlock_infer.engines.remote.adaptation import adapted, refused_field
from sherlock_infer.engines.remote.dialects import Dialect, chat_request
from sherlock_infer.engines.remote.isolation import alone
from sherlock_infer.engines.remote.replies import read_reply
from sherlock_infer.errors import (
    ContextOverflow,
    EngineError,
    EngineUnavailable,
    InputError,
    SetupError,
    SherlockError,
)
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles.prompts import fold_system_turns

_KEEP_ALIVE_SECONDS = 3
"""vLLM closes an idle connection after 5, and a request sent just then would be lost."""
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=900)
_UNREPAIRED = (
    "Backend %s may be Mllama on a vLLM that lets one request see another's image, so it gets one "
    "call at a time, and no other client should use it. For full speed, start it with the plugin "
    "in docker/vllm-plugin (see docs/deployment.md). If it is not that, give --trust-batching."
)


class RemoteEngine:
    info: EngineInfo

    def __init__(
        self, url: str, model_name: str | None, api_key: str | None, trust_batching: bool = False
    ) -> None:
        self.url = url.strip().rstrip("/")
        self.model_name = model_name
        self._api_key, self._trust_batching = (api_key or "").strip(), trust_batching
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {self._api_key}"} if api_key else None,
            timeout=_TIMEOUT,
        )
        self._server: discovery.Server | None = None
        self._isolates = False
        self._refused: set[str] = set()
        self._uploaded: WeakKeyDictionary[Session, Set[Picture]] = WeakKeyDictionary()

    async def discover(self) -> discovery.Server:
        self._server = server = await discovery.discover(self._http, self.url, self.model_name)
        self.info, self.model_name = server.info, server.info.model
        did_isolate, self._isolates = (
            self._isolates,
            server.mixes_images and not self._trust_batching,
        )
        if self._isolates and not did_isolate:
            logging.getLogger(__name__).warning(_UNREPAIRED, discovery.shown(self.url))
        return server

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        server = self._server or await self._rediscover()
        if server.may_be_mllama:  # Old vLLM would print a system turn as a Python list.
            prompt = replace(prompt, turns=tuple(fold_system_turns(list(prompt.turns))))
        uploaded = self._uploaded.get(session, frozenset())
        refused, is_limited, begun = set(self._refused), True, False
        while True:
            arguments = (server.dialect, prompt, sampling, session.caller, uploaded)
            if prompt.images:
                body = await asyncio.to_thread(chat_request, *arguments)
            else:
                body = chat_request(*arguments)
            if not is_limited:
                del body["max_tokens"]
            body = adapted(body, refused, sampling.asked_for)
            stream = self._post(body, session)
            if self._isolates:
                stream = alone(self.url, session.caller, stream)
            try:
                async with aclosing(stream):
                    async for item in stream:
                        begun = True
                        yield item
                break
            except EngineError as error:
                # vLLM 0.36 reports an image that its cache has lost as a failure of its own.
                is_gone = isinstance(error, EngineUnavailable) or not self._server
                if begun or is_gone or uploaded.isdisjoint(prompt.images):
                    raise
                uploaded = frozenset()
            except InputError as refusal:
                if begun:
                    raise EngineError(str(refusal)) from refusal
                is_plain, overflows = (
                    server.dialect is Dialect.PLAIN,
                    isinstance(refusal, ContextOverflow),
                )
                if overflows and is_limited:
                    is_limited = False  # Only the server can count the prompt. It writes what fits.
                elif overflows:
                    raise
                elif uploaded:
                    uploaded = frozenset()  # The server's cache has lost an image.
                elif is_plain and (field := refused_field(body, refusal, sampling.asked_for)):
                    refused.add(field)
                elif "response_format" in body:
                    # Servers differ in which schemas they take. The checker holds it anyway.
                    sampling, refused = replace(sampling, json_schema=None), set(self._refused)
                else:
                    raise
        self._refused |= refused
        if server.dialect is Dialect.VLLM:
            self._uploaded[session] = uploaded | set(prompt.images)

    async def healthy(self) -> bool:
        """It must still serve the same model, which only its model list can tell."""
        try:
            if (await self._rediscover()).dialect is Dialect.PLAIN:
                return True
            url = f"{discovery.root_of(self.url)}/health"
            async with self._http.get(url, timeout=discovery.QUICKLY) as response:
                await response.read()
                return response.ok
        except (aiohttp.ClientError, TimeoutError, SherlockError):
            self._server = None
            return False

    async def aclose(self) -> None:
        await self._http.close()

    async def _rediscover(self) -> discovery.Server:
        """A server that went away is asked again, since it may be back as another version."""
        try:
            return await self.discover()
        except SetupError as error:
            logging.getLogger(__name__).warning("%s", error)  # Its address is for operators alone.
            raise EngineUnavailable("The backend has changed since start-up.") from error

    async def _post(
        self, body: dict[str, Any], session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        try:
            response = await self._http.post(
                f"{self.url}/chat/completions",
                data=orjson.dumps({"model": self.info.model, **body}),
                headers={"Content-Type": "application/json", "X-Session-ID": session.id},
                allow_redirects=False,
            )
        except aiohttp.ClientError as error:
            self._server = None
            raise discovery.unreachable(error) from error
        try:
            # Leaving early closes the connection, which is what aborts the generation.
            async with response, aclosing(read_reply(response, self._api_key)) as reply:
                async for item in reply:
                    yield item
        except aiohttp.ClientError as error:
            self._server = None
            raise EngineError("The connection to the backend was lost in mid-reply.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise EngineError("The backend's reply is not an OpenAI chat stream.") from error
