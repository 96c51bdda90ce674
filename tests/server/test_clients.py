"""Other people's clients, unchanged. They live in a venv that benchmarks/peers.sh makes."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from sherlock_infer.errors import ContextOverflow
from tests.fakes import ScriptedEngine, scripted, sectioned
from tests.server.harness import IMAGE

PEERS = os.environ.get("SHERLOCK_TEST_PEERS")
SCRIPTS = Path(__file__).with_name("client_scripts.py")

pytestmark = pytest.mark.skipif(not PEERS, reason="SHERLOCK_TEST_PEERS is not set")


def reply(prompt):
    if prompt.turns[-1].text == "overflow":
        return ContextOverflow("the prompt has 9000 tokens.")
    return '{"total": 3}' if prompt.prefill else sectioned("The B")


@pytest.fixture
async def api(serve):
    engine = ScriptedEngine(reply, enforces_json=True)
    return await serve(scripted(engine, sections=True), api_key=["key"])


@pytest.fixture
def run(api, tmp_path):
    from benchmarks.gateway.peers import OFFLINE  # Linux only.

    programs = Path(PEERS, "bin").absolute()

    async def run(program, *arguments):
        variables = OFFLINE | {"HOME": str(tmp_path), "OPENAI_BASE_URL": f"{api.url}/v1"}
        command = (programs / program, *arguments)
        pipes = dict.fromkeys(["stdout", "stderr"], asyncio.subprocess.PIPE)
        child = await asyncio.create_subprocess_exec(*command, **pipes, cwd=tmp_path, env=variables)
        output, errors = await child.communicate()
        assert child.returncode == 0, errors.decode()
        return output.decode().splitlines()[-1]

    return run


async def test_langchain(api, run):
    got = json.loads(await run("python", SCRIPTS, "langchain", f"{api.url}/v1", IMAGE))
    assert got == {"answers": ["The B"] * 5, "total": 3}
    assert all(prompt.images for prompt, _, _ in api.engine.calls[:10])


async def test_litellm(api, run):
    got = json.loads(await run("python", SCRIPTS, "litellm", f"{api.url}/v1", IMAGE))
    assert got["answers"] == ["The B"] * 3
    assert got["reasoning"].startswith(sectioned("The B"))
    assert got["overflow"] == "ContextWindowExceededError"


async def test_instructor(api, run):
    assert await run("python", SCRIPTS, "instructor", f"{api.url}/v1", IMAGE) == "[3, 3, 3]"


async def test_guidellm(api, run, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"prompt": "Which?", "output_tokens_count": 16}\n' * 20)
    await run(
        *("guidellm", "run", "--disable-progress"),
        *("--backend", f"kind=openai_http,target={api.url},model=sherlock-correct,api_key=key"),
        *("--profile", "kind=concurrent,streams=4"),
        *("--constraint", "kind=max_requests,count=20"),
        *("--data", "kind=json_file,path=rows.jsonl"),
        *("--output", "kind=json,path=report.json"),
    )
    (benchmark,) = json.loads((tmp_path / "report.json").read_text())["benchmarks"]
    totals = benchmark["metrics"]["request_totals"]
    assert (totals["successful"], totals["errored"]) == (20, 0)
    assert {each["output"] for each in benchmark["requests"]["successful"]} == {"The B"}
