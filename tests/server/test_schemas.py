"""Replies against OpenAI's schema, and generated requests against our own."""

import asyncio
import json
import sys

import pytest
from jsonschema import Draft202012Validator

from sherlock_infer.errors import EngineError
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned, verdict
from tests.server.harness import RESPONSES, events
from tests.shared import DATA, needs_data


@pytest.fixture(scope="module")
def conforms():
    def allow_null(node):  # The file is OpenAPI 3.1 with leftovers of 3.0's `nullable`.
        return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node

    text = (DATA / "openai-openapi.json").read_text(encoding="utf-8")
    components = json.loads(text, object_hook=allow_null)["components"]

    def check(name, value):
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        Draft202012Validator(schema).validate(value)

    return check


@needs_data
@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("text", ["one two", sectioned("one two")], ids=["plain", "sections"])
async def test_replies_follow_openais_schema(serve, conforms, text, limit):
    api = await serve(text)
    conforms("ListModelsResponse", (await api.http.get("/v1/models")).json())
    conforms("ErrorResponse", (await api.chat(n=0)).json())
    conforms("CreateChatCompletionResponse", (await api.chat(n=2, max_tokens=limit)).json())
    stream = await api.chat(stream=True, stream_options={"include_usage": True}, max_tokens=limit)
    for _, chunk in events(stream):
        conforms("CreateChatCompletionStreamResponse", chunk)
    asked = {"input": "hello", "max_output_tokens": limit}
    conforms("Response", (await api.post(RESPONSES, **asked)).json())
    for _, event in events(await api.post(RESPONSES, **asked, stream=True)):
        conforms("ResponseStreamEvent", event)


@needs_data
async def test_a_failed_response_follows_openais_schema(serve, conforms):
    api = await serve(Reply("one", error=EngineError("It died.")))
    for _, event in events(await api.post(RESPONSES, input="hello", stream=True)):
        conforms("ResponseStreamEvent", event)


async def test_every_documented_example_is_answered(serve):
    api = await serve()
    statuses = []
    for path, methods in (await api.http.get("/openapi.json")).json()["paths"].items():
        if "post" in methods:
            body = methods["post"]["requestBody"]["content"]["application/json"]
            for example in body["examples"].values():
                response = await api.post(path.format(mode="correct"), **example["value"])
                statuses.append(response.status_code)
    assert statuses == [200] * 7


async def test_schemathesis_finds_no_server_error(serve, tmp_path):
    generator = ScriptedEngine(sectioned("42"), enforces_json=True)
    api = await serve(scripted(generator, ScriptedEngine(verdict("Yes"))))
    run = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"),
        *("--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"),
        *("--phases", "examples,coverage,fuzzing", "--max-examples", "25", "--seed", "1"),
        *("--suppress-health-check", "all", "--request-timeout", "60"),
        stdout=asyncio.subprocess.PIPE,
        cwd=tmp_path,
    )
    report, _ = await run.communicate()
    assert run.returncode == 0, report.decode()
    assert len(generator.calls) > 100
