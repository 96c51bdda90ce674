"""What every engine promises, held against each scripted dialect and each real model."""

import asyncio
import json
import math
import re
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace

import httpx
import jsonschema
import pytest
import pytest_asyncio

from sherlock_infer.connection import connect
from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.errors import ContextOverflow, InputError
from tests.engines.real import ON_PLAIN, ON_VLLM, ONE_TILE, PLAIN_URL, VLLM_URL
from tests.engines.waiting import until
from tests.fake_backend import DIALECTS, Answer, FakeBackend, last_text
from tests.fakes import plain_picture

pytestmark = pytest.mark.asyncio(loop_scope="module")

RED, BLUE = plain_picture("red"), plain_picture("blue")
COLOUR = "What colour is this image? Answer with one word."
STORY = Prompt((Turn("user", "Write a long story about a lighthouse keeper."),))
SHORT = Sampling(8)
PLAIN = ("plain", "llama.cpp")


@dataclass
class Subject:
    name: str
    engine: Engine
    backend: FakeBackend | None

    async def say(self, prompt, sampling=SHORT, session=None):
        return await complete(self.engine, prompt, sampling, session or Session())

    async def is_busy(self):
        if self.backend:
            return self.backend.stats["active"] > 0
        if self.name == "embedded":
            return bool(self.engine._running)
        async with httpx.AsyncClient() as http:
            if self.name == "llama.cpp":
                slots = await http.get(PLAIN_URL.removesuffix("/v1") + "/slots")
                return any(slot["is_processing"] for slot in slots.json())
            metrics = await http.get(VLLM_URL.removesuffix("/v1") + "/metrics")
        return bool(re.search(r"^vllm:num_requests_running\S* [1-9]", metrics.text, re.MULTILINE))

    async def is_idle(self):
        return not await self.is_busy()


def small_model():
    """A script that behaves as the real models do on this suite's prompts."""
    colours = {RED.url: "Red.", BLUE.url: "Blue."}

    def reply(body):
        content = body["messages"][0]["content"]
        if isinstance(content, list):
            uuid, source = content[0].get("uuid"), content[0]["image_url"]
            colours[uuid] = colours[source["url"] if source else uuid]
            return colours[uuid]
        if body.get("continue_final_message"):
            return " four, five"
        if "story" in last_text(body):
            first = body["seed"] if body["temperature"] else 0
            return Answer("".join(f" word{first + index}" for index in range(2000)), delay=0.005)
        return "Paris."

    return reply


@pytest_asyncio.fixture(
    scope="module",
    loop_scope="module",
    params=[
        *DIALECTS,
        pytest.param("embedded", marks=pytest.mark.model),
        pytest.param("vllm", marks=ON_VLLM),
        pytest.param("llama.cpp", marks=ON_PLAIN),
    ],
)
async def subject(request):
    async with AsyncExitStack() as stack:
        backend, options = None, {"backend": [VLLM_URL if request.param == "vllm" else PLAIN_URL]}
        if request.param == "embedded":
            options = {"model": "HuggingFaceTB/SmolVLM-256M-Instruct"}
        elif request.param in DIALECTS:
            backend = FakeBackend(small_model(), dialect=request.param, context=4096)
            options = {"backend": [(await stack.enter_async_context(backend)).url]}
        sherlock = await stack.enter_async_context(connect(profile=ONE_TILE, **options))
        yield Subject(request.param, sherlock.generator.engine, backend)


def colour_of(picture):
    return Prompt((Turn("user", COLOUR, (picture,)),))


async def test_it_is_healthy_and_named(subject):
    assert await subject.engine.healthy()
    assert subject.engine.info.model


async def test_pieces_stream_and_then_one_completion_joins_them(subject):
    *pieces, completion = [item async for item in subject.engine.generate(STORY, SHORT, Session())]
    assert isinstance(completion, Completion)
    assert len(pieces) > 1
    assert "".join(pieces) == completion.text
    assert (completion.finish_reason, completion.usage.completion_tokens) == ("length", 8)
    assert completion.usage.total_tokens == completion.usage.prompt_tokens + 8 > 8


async def test_each_call_sees_its_own_image_in_every_round(subject):
    async def two_rounds(picture):
        session = Session()
        replies = [await subject.say(colour_of(picture), session=session) for _ in range(2)]
        return {reply.text.strip(" .").lower() for reply in replies}

    assert await asyncio.gather(two_rounds(RED), two_rounds(BLUE)) == [{"red"}, {"blue"}]


async def test_logprobs_spell_the_reply(subject):
    reply = await subject.say(colour_of(RED), replace(SHORT, logprobs=True))
    assert reply.finish_reason == "stop"
    assert "".join(token for token, _ in reply.logprobs).strip() == reply.text.strip()
    assert all(-math.inf < logprob <= 0 for _, logprob in reply.logprobs)


async def test_it_stops_at_the_stop_text(subject):
    whole = (await subject.say(STORY)).text
    stop = max(whole.split()[1:-1], key=len)
    reply = await subject.say(STORY, replace(SHORT, stop=(stop,)))
    kept = "" if subject.name in PLAIN else stop
    assert (reply.text, reply.finish_reason) == (whole.partition(stop)[0] + kept, "stop")


async def test_a_prefill_is_continued_and_not_repeated(subject):
    prompt = Prompt((Turn("user", "Count from one to ten."),), prefill="One, two, three,")
    if subject.name in PLAIN:
        with pytest.raises(InputError, match="cannot continue"):
            await subject.say(prompt)
    else:
        assert (await subject.say(prompt)).text.startswith(" four")


async def test_a_seed_repeats_a_sample(subject):
    samplings = [replace(SHORT, temperature=1.5, seed=seed) for seed in (1, 1, 2)]
    first, again, other = [(await subject.say(STORY, each)).text for each in samplings]
    assert first == again != other


async def test_a_guess_changes_nothing(subject):
    whole = (await subject.say(STORY)).text
    assert (await subject.say(replace(STORY, guess=whole[:12] + " and not so"))).text == whole


async def test_a_limit_above_the_context_is_clamped(subject):
    reply = await subject.say(colour_of(RED), Sampling(1_000_000))
    assert "red" in reply.text.lower()


async def test_a_prompt_above_the_context_overflows(subject):
    with pytest.raises(ContextOverflow):
        await subject.say(Prompt((Turn("user", "one two " * 10_000),)))


@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_a_stream_ends_its_work(subject, how):
    begun = asyncio.Event()

    async def read():
        sampling = Sampling(2000, temperature=2, seed=1)  # So hot that it does not end.
        async with aclosing(subject.engine.generate(STORY, sampling, Session())) as stream:
            async for _ in stream:
                if await subject.is_busy():
                    begun.set()
                    if how == "close":
                        break

    reader = asyncio.create_task(read())
    await until(begun.is_set)
    if how == "cancel":
        reader.cancel()
    await asyncio.wait([reader])
    await until(subject.is_idle, seconds=8)  # Writing all 2,000 tokens would take longer.
    assert (await subject.say(STORY, Sampling(2))).usage.completion_tokens == 2


async def test_an_engine_that_enforces_a_schema_does_so_against_the_prompt(subject):
    if subject.backend or not subject.engine.info.enforces_json:
        pytest.skip("only a real model can be constrained")
    pet = {"properties": {"kind": {"enum": ["cat", "dog"]}, "tame": {"type": "boolean"}}}
    pet |= {"type": "object", "required": ["kind", "tame"], "additionalProperties": False}
    schema = {"type": "array", "items": pet, "minItems": 2, "maxItems": 2}
    for sampling in (
        Sampling(200, json_schema=schema),
        Sampling(200, 1.0, seed=1, json_schema=schema),
    ):
        jsonschema.validate(json.loads((await subject.say(STORY, sampling)).text), schema)
