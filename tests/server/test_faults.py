"""Hang-ups, dying engines, overload and time running out."""

import asyncio

import openai
import pytest

from sherlock_infer.app.server import bodies
from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import EngineError, EngineUnavailable
from sherlock_infer.sherlock import Sherlock
from tests.engines.waiting import until
from tests.fakes import Reply, ScriptedEngine, scripted
from tests.server.harness import CHAT, ENDPOINTS, HELLO, IMAGE, events, joined, refusal

ENDLESS = Reply("word " * 2000, delay=0.05)
SILENT = Reply("late", delay=600)


async def is_idle(api):
    gauges = ("running_requests", "queued_requests", "held_bytes")
    return not any([api.engine.active, *[await api.metric(f"sherlock_{name}") for name in gauges]])


@pytest.mark.parametrize("reply", [ENDLESS, SILENT], ids=["writing", "silent"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ENDPOINTS)
async def test_a_hang_up_aborts_the_engine_and_frees_the_slot(serve, path, stream, reply):
    api = await serve(reply, "42", api_key=["key"], max_concurrency=1, max_queue=0)
    request = asyncio.create_task(api.post(path, **ENDPOINTS[path], stream=stream))
    await until(lambda: api.engine.active)
    request.cancel()
    await until(lambda: is_idle(api))
    assert len(api.engine.calls) == 1
    assert await api.metric("sherlock_errors_total", code="client_disconnected") == 1
    assert (await api.chat()).status_code == 200


async def test_overload_waits_in_a_bounded_queue_and_then_gets_a_429(serve):
    api = await serve(SILENT, "42", max_concurrency=1, max_queue=2)
    requests = []
    for admitted in (0, 1, 2):
        requests.append(asyncio.create_task(api.chat()))
        await until(lambda n=admitted: api.engine.active and api.server.admission.waiting == n)
    response = await api.chat(stream=True)
    assert "--max-queue" in refusal(response, 429)["message"]
    assert response.headers["retry-after"] == "1"
    assert (await api.http.get("/health")).status_code == 200
    requests[1].cancel()
    await until(lambda: api.server.admission.waiting == 1)
    requests[0].cancel()
    assert (await requests[2]).status_code == 200
    assert len(api.engine.calls) == 2


async def test_open_requests_share_a_memory_budget(serve):
    api = await serve(SILENT, "42", max_memory_mb=1)
    first = asyncio.create_task(api.chat(padding="x" * 400_000))
    await until(lambda: api.engine.active)
    assert "--max-memory-mb" in refusal(await api.chat(), 429)["message"]
    first.cancel()
    await until(lambda: is_idle(api))
    assert (await api.post("/v1/sherlock/direct", image=IMAGE)).status_code == 200


async def test_a_body_over_the_limit_is_refused_declared_or_not(serve):
    api = await serve(
        Sherlock(scripted(ScriptedEngine("42")).generator, None, Limits(max_body_mb=1))
    )

    async def undeclared():
        for _ in range(20):
            yield b" " * 100_000

    for content in (b" " * 2_000_000, undeclared()):
        assert (
            "--max-body-mb" in refusal(await api.http.post(CHAT, content=content), 413)["message"]
        )


async def test_json_that_would_swell_in_memory_is_refused_unparsed(serve):
    response = await (await serve()).http.post(CHAT, content=b"[" + b"[]," * 1_100_000 + b"[]]")
    assert "JSON values" in refusal(response, 413)["message"]


async def test_an_upload_that_stalls_gives_up_its_place(serve, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.1)
    api = await serve()
    reader, writer = await asyncio.open_connection("127.0.0.1", api.http.base_url.port)
    writer.write(f"POST {CHAT} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{{".encode())
    assert b"408" in await reader.readline()
    writer.close()
    await until(lambda: is_idle(api))


async def test_a_silent_wait_gets_heartbeats(serve):
    api = await serve(Reply("one two", delay=0.4), heartbeat_seconds=0.05)
    response = await api.chat(stream=True)
    before, after = response.text.split('"one"')
    assert ": keep-alive\n\n" in before
    assert ": keep-alive\n\n" in after
    assert joined(response) == "one two"


@pytest.mark.parametrize("path", ENDPOINTS)
async def test_an_engine_that_dies_in_mid_stream_ends_it_with_an_error(serve, path):
    api = await serve(Reply("half an", error=EngineError("It died.")))
    stream = events(await api.post(path, **ENDPOINTS[path], stream=True))
    assert [data["error"]["code"] for _, data in stream if "error" in data] == ["engine_error"]


async def test_the_sdk_raises_on_a_cut_stream_and_does_not_pay_twice(serve):
    api = await serve(Reply("half an", error=EngineError("It died.")))
    with pytest.raises(openai.InternalServerError):
        await api.sdk.chat.completions.create(model="sherlock", messages=HELLO)
    assert len(api.engine.calls) == 1
    stream = await api.sdk.chat.completions.create(model="sherlock", messages=HELLO, stream=True)
    with pytest.raises(openai.APIError, match="It died"):
        async for _ in stream:
            pass


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failure_that_cost_nothing_may_be_retried(serve, stream):
    response = await (await serve(EngineUnavailable("Down."))).chat(stream=stream)
    assert refusal(response, 503)["type"] == "server_error"
    assert "x-should-retry" not in response.headers


async def test_one_failed_choice_stops_the_others(serve):
    api = await serve(ENDLESS, EngineError("It died."))
    refusal(await api.chat(n=2), 502)
    assert await is_idle(api)


async def test_a_deadline_returns_the_best_so_far_or_an_error(serve):
    api = await serve("first", SILENT)
    result = (await api.post("/v1/sherlock/correct", question="?", deadline=1)).json()
    assert (result["answer"], result["stop_reason"]) == ("first", "deadline")
    assert refusal(await api.chat(sherlock={"deadline": 0.1}), 408)["code"] == "request_timeout"
    response = await (await serve(SILENT, deadline=0.2)).chat(sherlock={"deadline": 600})
    assert refusal(response, 504)["code"] == "deadline_exceeded"
    assert response.headers["x-should-retry"] == "false"


async def test_a_deadline_runs_in_the_queue_too(serve):
    api = await serve(SILENT, max_concurrency=1)
    first = asyncio.create_task(api.chat())
    await until(lambda: api.engine.active)
    assert "waited" in refusal(await api.chat(sherlock={"deadline": 0.1}), 429)["message"]
    first.cancel()
