"""One server's chat endpoint as an engine."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Set
from contextlib import aclosing
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
import orjson

from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Completion, EngineInfo, Sampling, Session
from sherlock_infer.engines.remote import discovery
from sherlock_infer.engines.remote.dialects import Dialect, chat_request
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

_KEEP_ALIVE_SECONDS = 3
"""vLLM closes an idle connection after 5, and a request sent just then would be lost."""
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=900)
_EXTRAS = ("logprobs", "stream_options")
"""Fields that some plain servers refuse, and that an answer can do without."""


class RemoteEngine:
    info: EngineInfo

    def __init__(self, url: str, model_name: str | None, api_key: str | None) -> None:
        self.url = url.strip().rstrip("/")
        self.model_name = model_name
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else None,
            timeout=_TIMEOUT,
        )
        self._dialect: Dialect | None = None
        self._refused_extras: set[str] = set()
        self._uploaded: WeakKeyDictionary[Session, Set[Picture]] = WeakKeyDictionary()

    async def discover(self) -> None:
        self.info, self._dialect = await discovery.discover(self._http, self.url, self.model_name)
        self.model_name = self.info.model

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        dialect = await self._known_dialect()
        uploaded = self._uploaded.get(session, frozenset())
        omitted = set(self._refused_extras)
        begun = False
        while True:
            arguments = (dialect, prompt, sampling, session.caller, uploaded)
            if prompt.images:
                body = await asyncio.to_thread(chat_request, *arguments)
            else:
                body = chat_request(*arguments)
            body = {field: value for field, value in body.items() if field not in omitted}
            try:
                async with aclosing(self._post(body, session)) as stream:
                    async for item in stream:
                        begun = True
                        yield item
                break
            except InputError as refusal:
                if begun:
                    raise EngineError(str(refusal)) from refusal
                if uploaded and not isinstance(refusal, ContextOverflow):
                    uploaded = frozenset()  # The server's cache has lost an image.
                elif field := _field_to_omit(dialect, body, refusal):
                    omitted.add(field)
                else:
                    raise
        self._refused_extras |= omitted.intersection(_EXTRAS)
        if dialect is Dialect.VLLM:
            self._uploaded[session] = uploaded | set(prompt.images)

    async def healthy(self) -> bool:
        try:
            is_plain = await self._known_dialect() is Dialect.PLAIN
            url = f"{self.url}/models" if is_plain else f"{discovery.root_of(self.url)}/health"
            async with self._http.get(url, timeout=discovery.QUICKLY) as response:
                await response.read()
                return response.ok
        except (aiohttp.ClientError, TimeoutError, SherlockError):
            self._dialect = None
            return False

    async def aclose(self) -> None:
        await self._http.close()

    async def _known_dialect(self) -> Dialect:
        """A server that went away is asked again, since it may be back as another version."""
        if self._dialect is None:
            try:
                await self.discover()
            except SetupError as error:
                # It names the URL, which may hold a password: that is for operators alone.
                logging.getLogger(__name__).warning("%s", error)
                raise EngineUnavailable("The backend has changed since start-up.") from error
        assert self._dialect is not None
        return self._dialect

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
            self._dialect = None
            raise discovery.unreachable(error) from error
        try:
            # Leaving early closes the connection, which is what aborts the generation.
            async with response, aclosing(read_reply(response)) as reply:
                async for item in reply:
                    yield item
        except aiohttp.ClientError as error:
            self._dialect = None
            raise EngineError("The connection to the backend was lost in mid-reply.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise EngineError("The backend's reply is not an OpenAI chat stream.") from error


def _field_to_omit(dialect: Dialect, body: dict[str, Any], refusal: InputError) -> str | None:
    """A field without which a refused request may succeed."""
    if isinstance(refusal, ContextOverflow):
        # Only the server can count the prompt. Given no limit, it writes what there is room for.
        return "max_tokens" if "max_tokens" in body else None
    extras = [field for field in _EXTRAS if field in body and dialect is Dialect.PLAIN]
    return max(extras, key=lambda field: field in str(refusal), default=None)
