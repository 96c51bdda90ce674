"""The command, against a real gateway in front of sound and faulty backends."""

import asyncio
import io
import re
import subprocess
from contextlib import asynccontextmanager
from importlib.metadata import version

import pybase64
import pytest
from PIL import Image

from sherlock_infer import connect
from sherlock_infer.app.doctor.checks import _NUMBERS
from sherlock_infer.app.doctor.probes import draw
from tests.engines.real import ON_VLLM, VLLM_URL
from tests.fake_backend import Answer, FakeBackend, last_text
from tests.fakes import verdict
from tests.server.harness import running
from tests.servers import COMMAND, environment


def digits(url):
    return Image.open(io.BytesIO(pybase64.b64decode(url.partition(",")[2]))).crop((1, 1, 511, 255))


KNOWN = {digits(draw(number).image).tobytes(): str(number) for number in _NUMBERS}


def shown(body):
    content = body["messages"][0]["content"]
    return (
        None
        if isinstance(content, str)
        else KNOWN[digits(content[0]["image_url"]["url"]).tobytes()]
    )


def sound(body):
    if "Is the answer correct" in last_text(body):
        return verdict("Yes" if shown(body) in last_text(body) else "No")
    if last_text(body).startswith("Repeat"):
        return Answer(last_text(body), delay=0.01)
    return Answer(shown(body) or "word " * (500 if "story" in last_text(body) else 2), delay=0.05)


def blind(body):
    return sound(body) if shown(body) is None else "472"


def gullible(body):
    return verdict("Yes") if "Is the answer correct" in last_text(body) else sound(body)


def in_a_crowd(fault, with_image=True):
    def reply(body):
        is_crowded = reply.backend.stats["active"] and bool(shown(body)) == with_image
        return (
            Answer(fault(body), delay=0.05) if is_crowded and body["temperature"] else sound(body)
        )

    return reply


@asynccontextmanager
async def deployment(reply):
    async with FakeBackend(reply, dialect="plain") as backend:
        reply.backend = backend
        async with (
            connect(backend=[backend.url], verifier_backend=["self"], serving=True) as sherlock,
            running(sherlock, api_key=["secret"]) as api,
        ):
            yield api.url


async def doctor(url, key="secret,other"):
    """The exit status, each check's outcome, and the whole output."""
    process = await asyncio.create_subprocess_exec(
        COMMAND, "doctor", url, stdout=subprocess.PIPE, env=environment(SHERLOCK_API_KEY=key)
    )
    output = (await process.communicate())[0].decode()
    outcomes = {
        name: status for status, name in re.findall(r"^(ok|skip|FAIL) +(\w+)", output, re.M)
    }
    return process.returncode, outcomes, output


async def test_a_sound_deployment_passes_every_check():
    async with deployment(sound) as url:
        status, outcomes, output = await doctor(f"{url}/v1/")
    assert (status, set(outcomes.values()), len(outcomes)) == (0, {"ok"}, 12), output
    assert re.search(r"vote +[\d.]+ s, [\d.]+ x direct", output)


@pytest.mark.parametrize(
    ("reply", "check", "advice"),
    [
        (blind, "images", "does not get its image"),
        (gullible, "verifier", "--verifier-profile"),
        (in_a_crowd(lambda _: "815"), "isolation", "Images cross between requests"),
        (in_a_crowd(lambda _: "the the ,,"), "isolation", "--speculative-config"),
        (in_a_crowd(lambda _: "The oldny", with_image=False), "isolation", "--speculative-config"),
    ],
)
async def test_a_fault_fails_its_check_and_comes_with_advice(reply, check, advice):
    async with deployment(reply) as url:
        status, outcomes, output = await doctor(url)
    assert (status, outcomes[check]) == (1, "FAIL"), output
    assert advice in output


async def test_a_wrong_key_a_wrong_server_and_no_server_are_each_named():
    async with deployment(sound) as url, FakeBackend() as engine:
        runs = [await doctor(url, "wrong"), await doctor(engine.url)]
    runs.append(await doctor(url))
    for run, advice in zip(runs, ["--api-key", "not an engine's", "is running"], strict=True):
        assert run[:2] == (1, {"server": "FAIL"})
        assert advice in run[2]


@pytest.mark.parametrize("backend", [pytest.param(VLLM_URL, marks=ON_VLLM, id="vllm")])
async def test_a_real_engine_passes(backend):
    async with connect(backend=[backend], serving=True) as sherlock, running(sherlock) as api:
        status, outcomes, output = await doctor(api.url)
    assert (status, outcomes["isolation"], outcomes["cancellation"]) == (0, "ok", "ok"), output


def test_the_version_is_printed():
    printed = subprocess.check_output([COMMAND, "--version"], text=True)
    assert printed == f"sherlock-infer {version('sherlock-infer')}\n"
