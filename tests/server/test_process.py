"""`sherlock-infer serve` as an operator runs it."""

import asyncio
import json
import signal
import socket
import subprocess
from contextlib import asynccontextmanager

import httpx
import openai
import pytest

from tests.engines.waiting import until
from tests.fake_backend import Answer, FakeBackend, last_text
from tests.media.pictures import as_url
from tests.server.harness import CHAT, IMAGE, events, joined
from tests.servers import COMMAND, ROOT, environment, serving
from tests.shared import DATA, needs_data


@asynccontextmanager
async def gateway(backend, log, **variables):
    """Its log goes to a file, since Python's list of imports there would fill a pipe."""
    with log.open("w") as file:
        process = await asyncio.create_subprocess_exec(
            *(COMMAND, "serve", "--port", "0", "--backend", backend.url),
            stderr=file,
            env=environment(**variables),
        )
    try:
        await until(lambda: '"ready"' in log.read_text() or process.returncode is not None)
        url = next(line["url"] for line in logged(log) if line["event"] == "ready")
        async with httpx.AsyncClient(base_url=url, timeout=60) as http:
            yield process, http
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def logged(log):
    lines = log.read_text().splitlines()
    return [json.loads(line) for line in lines if not line.startswith("import time:")]


async def test_the_gateway_answers_without_importing_torch(tmp_path):
    log, settings = tmp_path / "log", {"PYTHONPROFILEIMPORTTIME": "1", "SHERLOCK_API_KEY": "a,b"}
    async with FakeBackend("42") as backend, gateway(backend, log, **settings) as (_, http):
        body = {"question": "?", "image": IMAGE}
        assert (await http.post("/v1/sherlock/vote", json=body)).status_code == 401
        http.headers["Authorization"] = "Bearer b"
        assert (await http.post("/v1/sherlock/vote", json=body)).json()["answer"] == "42"
    imported = {line.split("|")[-1].strip() for line in log.read_text().splitlines()}
    assert "fastapi" in imported
    assert not imported & {"torch", "transformers", "matplotlib", "scipy", "pyarrow"}


async def test_sigterm_lets_open_requests_end_and_tells_those_that_cannot(tmp_path):
    def as_long_as_asked(body):
        return Answer("word " * int(last_text(body)), delay=0.05)

    async with (
        FakeBackend(as_long_as_asked) as backend,
        gateway(backend, tmp_path / "log", SHERLOCK_DRAIN_SECONDS="4") as (process, http),
    ):
        asked = [[{"role": "user", "content": words}] for words in ("20", "2000")]
        replies = asyncio.gather(
            *(http.post(CHAT, json={"messages": each, "stream": True}) for each in asked)
        )
        await until(lambda: backend.stats["calls"] == 2)
        process.send_signal(signal.SIGTERM)
        short, long = await replies
        assert await process.wait() == 0
    assert joined(short).split() == ["word"] * 20
    assert events(long)[-1][1]["error"]["code"] == "shutting_down"
    assert [line["event"] for line in logged(tmp_path / "log")].count("request") == 2


def test_a_wrong_start_is_one_line_before_any_model_is_loaded(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = ["--port", str(busy.getsockname()[1])]
        for flags, words in [
            (["--host", "0.0.0.0"], "--api-key, or --no-auth"),
            (["--api-key", " "], "--api-key: a key must be"),
            ([], "Address already in use"),
        ]:
            arguments = [COMMAND, "serve", "--model", tmp_path, *port, *flags]
            run = subprocess.run(arguments, capture_output=True, text=True, env=environment())
            (line,) = run.stderr.splitlines()
            assert run.returncode == 1
            assert words in line


@pytest.mark.model
@needs_data
async def test_the_sdk_gets_right_answers_about_real_charts_from_the_default_model():
    lines = (DATA / "chartqa/dev.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["category"] == "augmented"][:3]

    def request(row):
        image = {"url": as_url((DATA / "chartqa" / row["image"]).read_bytes())}
        text = f"{row['question']} Answer with a single word or number."
        parts = [{"type": "image_url", "image_url": image}, {"type": "text", "text": text}]
        return {"model": "sherlock-correct", "messages": [{"role": "user", "content": parts}]}

    with serving(folder=ROOT) as address:
        place = {"base_url": f"{address}/v1", "api_key": "none"}
        with openai.OpenAI(**place) as client:
            replies = [client.chat.completions.create(**request(rows[0]))]
        async with openai.AsyncOpenAI(**place) as client:
            replies.append(await client.chat.completions.create(**request(rows[1])))
            async with client.chat.completions.stream(**request(rows[2])) as stream:
                replies.append(await stream.get_final_completion())
    answers = [reply.choices[0].message.content.rstrip(".%") for reply in replies]
    assert answers == [row["answer"] for row in rows]
    assert all(len(reply.sherlock["attempts"]) > 1 for reply in replies[:2])
