"""A client of the deployment. Whatever goes wrong becomes a `Fault` that says what to do."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson

from sherlock_infer.errors import InputError

_READ_THE_LOGS = "Read the logs of the gateway and its engines: `docker compose logs`."
_ADVICE = {
    401: "Give one of the server's keys, with --api-key or SHERLOCK_API_KEY.",
    404: "Name the gateway's own address, such as http://127.0.0.1:8000, and not an engine's.",
    429: "The server is busy. Run this again when it is quieter.",
    503: f"An engine is down or still loading. {_READ_THE_LOGS}",
}


class Fault(Exception):
    def __init__(self, detail: str, advice: str = _READ_THE_LOGS) -> None:
        super().__init__(detail)
        self.advice = advice


class Gateway:
    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self._http, self._url = http, url

    async def get(self, path: str) -> bytes:
        async with self._request(path) as response:
            return await response.read()

    async def ask(self, mode: str, **fields: Any) -> Any:
        async with self._request(f"/v1/sherlock/{mode}", fields) as response:
            return orjson.loads(await response.read())

    @asynccontextmanager
    async def stream(self, mode: str, **fields: Any) -> AsyncIterator[AsyncIterator[Any]]:
        """Yields the events, as names and data. Leaving the block hangs up."""
        async with self._request(f"/v1/sherlock/{mode}", fields | {"stream": True}) as response:
            yield _events(response)

    async def metric(self, sample: str) -> float:
        found = re.search(
            rf"^{re.escape(sample)} (\S+)", (await self.get("/metrics")).decode(), re.M
        )
        return float(found[1]) if found else 0

    @asynccontextmanager
    async def _request(self, path: str, body: Any = None) -> AsyncIterator[aiohttp.ClientResponse]:
        send = self._http.post if body else self._http.get
        try:
            async with send(self._url + path, json=body, allow_redirects=False) as response:
                if response.status != 200:
                    detail = f"{path} answered {response.status}: {await response.text():.300}"
                    raise Fault(detail, _ADVICE.get(response.status, _READ_THE_LOGS))
                yield response
        except TimeoutError:
            advice = f"Raise --timeout if the model is that slow. {_READ_THE_LOGS}"
            raise Fault(f"{path} did not answer in time.", advice) from None
        except aiohttp.ClientError as error:
            advice = "Check the address, and that the gateway is running: `docker compose ps`."
            raise Fault(f"The connection failed: {error}", advice) from None


@asynccontextmanager
async def reach(url: str, api_key: str, seconds: float) -> AsyncIterator[Gateway]:
    if not re.match(r"https?://[^/]", url):
        raise InputError("The address must look like http://127.0.0.1:8000.")
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError("--api-key: a key must be printable ASCII.")
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
        timeout=aiohttp.ClientTimeout(total=seconds),
        read_bufsize=1 << 22,  # The result is one line of a stream.
    ) as http:
        yield Gateway(http, url.rstrip("/").removesuffix("/v1"))


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[str, Any]]:
    name = ""
    async for line in response.content:
        if line.startswith(b"event:"):
            name = line[6:].strip().decode()
        elif line.startswith(b"data: {"):
            data = orjson.loads(line[5:])
            if name == "error":
                raise Fault(f"The stream failed: {data['error']['message']}")
            yield name, data
