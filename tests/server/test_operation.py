"""Keys, health, metrics, logs and spans."""

import re
from urllib.parse import urljoin

import pytest
from aiohttp import web
from anyio import to_thread
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from structlog.testing import capture_logs

from sherlock_infer.app.server.telemetry.spans import Tracing
from sherlock_infer.errors import EngineUnavailable
from tests.engines.waiting import until
from tests.fakes import ScriptedEngine, scripted, verdict
from tests.server.harness import CHAT, ENDPOINTS, HELLO, IMAGE, refusal


def changed_once():
    return scripted(ScriptedEngine("3", "4"), ScriptedEngine(verdict("No"), verdict("Yes")))


@pytest.mark.parametrize("header", [None, b"Bearer wrong", b"Bearer", b"Basic one", b"Bearer \xe9"])
async def test_the_api_needs_a_key_and_the_pages_do_not(serve, header):
    api = await serve(api_key=["one", "two"])
    api.http.headers = {b"Authorization": header} if header else {}
    for path, body in ENDPOINTS.items():
        assert refusal(await api.post(path, **body), 401)["code"] == "invalid_api_key"
    for path in ("/v1/models", "/metrics", "//v1/models", "/elsewhere"):
        refusal(await api.http.get(api.url + path), 401)
    for path in ("/", "/health", "/docs", "/docs/static/swagger-ui.css", "/openapi.json"):
        assert (await api.http.get(path)).status_code == 200


async def test_each_key_is_its_own_caller(serve):
    api = await serve(api_key=["one", "two"])
    for key in ("one", "two", "one"):
        await api.http.post(
            CHAT, json={"messages": HELLO}, headers={"Authorization": f"bearer {key}"}
        )
    first, second, third = (session.caller for _, _, session in api.engine.calls)
    assert first == third != second


async def test_other_sites_pages_are_refused_unless_named(serve):
    api = await serve(cors_origin=["http://friend.localhost"])

    async def from_page(origin):
        headers = {"origin": origin, "sec-fetch-site": "cross-site"}
        return await api.http.post(CHAT, json={"messages": HELLO}, headers=headers)

    assert "--cors-origin" in refusal(await from_page("http://other.localhost"), 403)["message"]
    welcome = await from_page("http://friend.localhost")
    assert welcome.is_success
    assert welcome.headers["access-control-allow-origin"] == "http://friend.localhost"


@pytest.mark.parametrize(
    ("host", "settings", "status"),
    [
        ("rebound.example:8000", {}, 403),
        ("127.0.0.1.example", {}, 403),
        ("localhost:8000", {}, 200),
        ("[::1]:8000", {}, 200),
        ("[::1]", {}, 200),
        ("proxy.example", {"cors_origin": ["http://proxy.example"]}, 200),
        ("gpu-host:8000", {"no_auth": True}, 200),
    ],
)
async def test_a_page_cannot_pass_as_ours_by_naming_this_machine(serve, host, settings, status):
    api = await serve(**settings)
    page = {"host": host, "origin": f"http://{host}"}
    reply = await api.http.post(CHAT, json={"messages": HELLO}, headers=page)
    assert reply.status_code == status
    program = await api.http.post(CHAT, json={"messages": HELLO}, headers={"host": host})
    assert program.is_success


async def test_health_follows_the_generator(serve):
    sherlock = changed_once()
    api = await serve(sherlock)
    sherlock.verifier.engine.is_healthy = False
    assert (await api.http.get("/health")).json() == {
        "status": "ok",
        "generator": True,
        "verifier": False,
    }
    api.engine.is_healthy = False
    assert (await api.http.get("/health")).status_code == 503


async def test_metrics_count_what_the_method_did(serve):
    api = await serve(changed_once())
    usage = (await api.chat(model="sherlock-verify")).json()["usage"]
    await api.chat(model="made-up")
    for name, labels, expected in [
        ("requests_total", {"route": CHAT, "status": "200"}, 1),
        ("requests_total", {"route": CHAT, "status": "404"}, 1),
        ("request_seconds_count", {"route": CHAT}, 2),
        ("first_text_seconds_count", {}, 1),
        ("queue_seconds_count", {}, 1),
        ("tokens_total", {}, usage["total_tokens"]),
        ("rounds_sum", {"mode": "verify"}, 1),
        ("results_total", {"stop_reason": "verified"}, 1),
        ("verdicts_total", {"verdict": "no"}, 1),
        ("answers_changed_total", {}, 1),
    ]:
        assert await api.metric(f"sherlock_{name}", **labels) == expected, name


async def test_logs_hold_no_question_image_or_key_even_for_a_bug(serve):
    api = await serve("SECRET answer", KeyError("SECRET prompt"), api_key=["SECRET-key"])
    with capture_logs() as lines:
        await api.post("/v1/sherlock/direct", question="SECRET?", image=IMAGE)
        failed = await api.post("/v1/sherlock/direct?q=SECRET", question="SECRET?")
        await api.post("/v1/sherlock/direct", SECRET=1)
        await api.post("/SECRET")
        await until(lambda: len(lines) == 5)
    assert "SECRET" not in str(lines) + refusal(failed, 500)["message"]
    assert IMAGE[30:60] not in str(lines)
    assert [line.get("status") for line in lines] == [200, None, 500, 400, 404]
    assert (lines[1]["type"], lines[1]["id"]) == ("KeyError", failed.headers["x-request-id"])


async def test_spans_reach_a_collector_inside_the_callers_trace(serve):
    spans = []

    async def collect(request):
        batch = ExportTraceServiceRequest.FromString(await request.read())
        spans.extend(batch.resource_spans[0].scope_spans[0].spans)
        return web.Response()

    collector = web.ServerRunner(web.Server(collect))
    await collector.setup()
    await web.TCPSite(collector, "127.0.0.1", 0).start()
    tracing = Tracing(f"http://127.0.0.1:{collector.addresses[0][1]}")
    api = await serve(changed_once(), tracing=tracing)
    api.http.headers["traceparent"] = f"00-{'ab' * 16}-{'cd' * 8}-01"
    await api.post("/v1/sherlock/verify", question="SECRET?")
    await until(lambda: not api.server.admission.waiting)
    await to_thread.run_sync(tracing.provider.shutdown)
    await collector.cleanup()
    *steps, request = spans
    assert [span.name for span in steps] == ["sherlock.attempt", "sherlock.review"] * 2
    assert {span.parent_span_id for span in steps} == {request.span_id}
    assert request.trace_id.hex() == "ab" * 16
    assert "SECRET" not in str(spans)


async def test_metrics_say_which_engine_is_down(serve):
    verifier = ScriptedEngine(EngineUnavailable("gone"))
    verifier.is_healthy = False
    api = await serve(scripted(ScriptedEngine("3"), verifier))
    await api.chat(model="sherlock-verify")
    for engine, is_up in (("generator", True), ("verifier", False)):
        assert await api.metric("sherlock_engine_up", engine=engine) == is_up
        assert await api.metric("sherlock_engine_errors_total", engine=engine) == (not is_up)


async def test_the_api_page_names_nothing_outside_the_path_that_it_is_served_under(serve):
    api = await serve()
    page = (await api.http.get("/docs")).text
    links = re.findall(r"(?:href=|src=|url: )[\"']([^\"']+)", page)
    server = (await api.http.get("/openapi.json")).json()["servers"][0]["url"]
    assert len(links) == 4
    for link in (*links, server):
        mounted = urljoin(f"{api.url}/vision/docs", link)
        assert mounted.startswith(f"{api.url}/vision/")
        assert (await api.http.get(mounted.replace("/vision", ""))).is_success
