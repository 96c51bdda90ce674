"""The real server on a loopback socket, in the test's own event loop."""

import json
import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

from sherlock_infer.app.server.application import create_app
from sherlock_infer.app.server.process import Server, bind
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.sherlock import Sherlock
from tests.fakes import ScriptedEngine, scripted
from tests.media.pictures import as_url, quadrants, saved

IMAGE = as_url(saved(quadrants()))
HELLO = [{"role": "user", "content": "hello"}]
CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
ENDPOINTS = {
    "/v1/sherlock/correct": {"question": "hello"},
    CHAT: {"model": "sherlock-correct", "messages": HELLO},
    RESPONSES: {"model": "sherlock-correct", "input": "hello"},
}
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them takes longer than a test.


@dataclass
class Running:
    url: str
    server: Server
    engine: ScriptedEngine
    http: httpx.AsyncClient
    sdk: openai.AsyncOpenAI

    async def post(self, path, **body):
        return await self.http.post(path, json=body)

    async def chat(self, **body):
        return await self.post(CHAT, **{"messages": HELLO} | body)

    async def metric(self, name, **labels):
        families = text_string_to_metric_families((await self.http.get("/metrics")).text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            each.value
            for each in samples
            if each.name == name and labels.items() <= each.labels.items()
        )


@asynccontextmanager
async def running(*replies, tracing=None, recorder=None, **settings):
    """Takes a scripted engine's replies, or a whole `Sherlock`, and `ServerSettings`' fields."""
    replies = replies or ("42",)
    is_whole = isinstance(replies[0], Sherlock)
    sherlock = replies[0] if is_whole else scripted(ScriptedEngine(*replies))
    server = Server(create_app(sherlock, ServerSettings(**settings), tracing, recorder))
    server.config.load()
    server.lifespan = server.config.lifespan_class(server.config)
    port = bind("127.0.0.1", 0)
    url, key = f"http://127.0.0.1:{port.getsockname()[1]}", settings.get("api_key", ["none"])[0]
    await server.startup([port])
    plain = {"verify": _NO_CERTIFICATES, "trust_env": False, "timeout": 60}
    http = httpx.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {key}"}, **plain)
    transport = openai.DefaultAsyncHttpxClient(**plain)
    sdk = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=key, http_client=transport)
    try:
        async with http, sdk:
            yield Running(url, server, sherlock.generator.engine, http, sdk)
    finally:
        server.admission.interrupt_all()
        server.servers[0].close()
        for connection in list(server.server_state.connections):
            connection.shutdown()


def events(response):
    """A stream's (event name, data) pairs, without comments and the closing [DONE]."""
    assert response.headers["content-type"].startswith("text/event-stream"), response.text
    frames = [dict(line.split(": ", 1) for line in each.split("\n")) for each in _frames(response)]
    return [(each.get("event"), json.loads(each["data"])) for each in frames]


def _frames(response):
    frames = response.text.removesuffix("data: [DONE]\n\n").split("\n\n")
    return [each for each in frames if each and not each.startswith(":")]


def joined(response, field="content", choice=0):
    choices = [each for _, chunk in events(response) for each in chunk["choices"]]
    return "".join(each["delta"].get(field, "") for each in choices if each["index"] == choice)


def refusal(response, status=400):
    assert response.status_code == status, response.text
    assert response.headers["x-request-id"]
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error
