"""The ways in which real servers differ from OpenAI's documents, and from each other."""

import asyncio
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from sherlock_infer.connection import connect
from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.remote import patience
from sherlock_infer.errors import EngineUnavailable, InputError, RateLimited, SherlockError
from tests.engines.test_remote import SCORED, about, served
from tests.fake_backend import Answer, FakeBackend
from tests.server.harness import refusal, running

SAMPLED = Sampling(9, temperature=0.5, seed=3, stop=("x",), logprobs=True)


async def say(engine, sampling=SCORED, prompt=None, session=None):
    return await complete(engine, prompt or about(), sampling, session or Session())


def deltas(*each, text="", **fields):
    return Answer(text, choices=tuple({"delta": delta} for delta in each), **fields)


def limited(after=None):
    return Answer(status=429, error="slow down", headers={"Retry-After": after} if after else None)


@pytest.fixture
def pauses(monkeypatch):
    """What the engine would have waited."""

    class Clock:
        @staticmethod
        async def sleep(seconds):
            waited.append(seconds)

    waited = []
    monkeypatch.setattr(patience, "asyncio", Clock)
    return waited


async def test_a_job_waits_as_long_as_it_is_told_and_goes_on(pauses):
    replies = [limited("7"), limited(formatdate(time.time() + 900, usegmt=True)), limited("soon")]
    async with FakeBackend(*replies, "fine") as backend, connect(backend=[backend.url]) as sherlock:
        assert (await sherlock.ask(None, "Well?", mode="direct")).answer == "fine"
    assert pauses == pytest.approx([7.7, 950, 66], rel=0.16)


@pytest.mark.parametrize("after", ["86400", None])
async def test_a_job_does_not_wait_for_ever(pauses, after):
    async with FakeBackend(limited(after)) as backend, connect(backend=[backend.url]) as sherlock:
        with pytest.raises(RateLimited):
            await sherlock.ask(None, "Well?", mode="direct")
    assert sum(pauses) < 1.01 * patience.MOST_SECONDS


@pytest.mark.parametrize(("status", "stream"), [(429, False), (429, True), (503, False)])
async def test_a_server_passes_the_delay_on(status, stream):
    async with (
        FakeBackend(replace(limited("17"), status=status)) as backend,
        connect(backend=[backend.url], serving=True) as sherlock,
        running(sherlock) as api,
    ):
        response = await api.chat(stream=stream)
    assert "slow down" in refusal(response, status)["message"]
    assert (response.headers["retry-after"], len(backend.requests)) == ("17", 1)


@pytest.mark.parametrize("field", ["seed", "top_p", "stop", "temperature"])
async def test_a_refused_field_is_left_out_unless_the_user_set_it(field):
    async with served(dialect="plain", refuses=[field]) as (backend, engine):
        for _ in range(2):
            assert (await say(engine, SAMPLED)).logprobs
        assert [field in request for request in backend.requests] == [True, False, False]
        with pytest.raises(InputError, match=field):
            await say(engine, replace(SAMPLED, asked_for=frozenset([field])))


async def test_the_limit_goes_under_the_name_that_the_server_takes():
    async with served(dialect="plain", refuses=["max_tokens", "seed"]) as (backend, engine):
        for _ in range(2):
            await say(engine, replace(SAMPLED, asked_for=frozenset(["max_tokens"])))
    assert [each.get("max_completion_tokens") for each in backend.requests] == [None, 9, 9, 9]


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (deltas({"content": [{"type": "text", "text": "a"}, "b"]}, {"content": []}), "ab"),
        (deltas({"content": None, "refusal": "I cannot."}), "I cannot."),
        (deltas({"content": [{"type": "refusal", "refusal": "No."}]}), "No."),
        (deltas({"reasoning_content": "a"}, {"reasoning": "b"}, text="5"), "<think>ab</think>5"),
        (deltas({"reasoning_content": "a", "reasoning": "a", "content": "5"}), "<think>a</think>5"),
        (deltas({"content": [{"thinking": [{"text": "a"}]}]}, text="5"), "<think>a</think>5"),
        (deltas({"reasoning": "a"}, {"content": "\n"}, {"reasoning": "b"}), "<think>a\nb</think>"),
        (deltas({"reasoning": "a"}, finish_reason="length"), "<think>a"),
        (deltas({"content": "5"}, {"reasoning": "late"}), "5"),
    ],
)
async def test_text_is_read_wherever_a_server_puts_it(answer, text):
    async with served(answer, dialect="plain") as (_, engine):
        *pieces, reply = [item async for item in engine.generate(about(), SCORED, Session())]
    assert "".join(pieces) == reply.text == text


async def test_logprobs_spell_a_reply_that_has_thinking():
    thought = {
        "delta": {"reasoning": "hm"},
        "logprobs": {"content": [{"token": "hm", "logprob": -9}]},
    }
    async with served(Answer("5", choices=(thought,))) as (_, engine):
        assert (await say(engine)).logprobs == (("<think>hm</think>", 0), ("5", -0.1), ("", -0.1))


async def test_one_missing_logprob_leaves_none():
    gap = {"delta": {"content": "a"}, "logprobs": {"content": [{"token": "a", "logprob": None}]}}
    async with served(Answer(" b", choices=(gap,))) as (_, engine):
        reply = await say(engine)
    assert (reply.text, reply.logprobs) == ("a b", ())


@pytest.mark.parametrize(
    "answer",
    [
        Answer(status=401, error="Incorrect key: sk-hunt***"),
        Answer(status=403, error="sk-hunter2 may not"),
        Answer(status=400, error="x" * 393 + "sk-hunter2"),
        Answer("half", error="Bearer sk-hunter2 failed"),
    ],
)
async def test_the_backends_key_is_never_passed_on(answer):
    async with served(answer, api_key="sk-hunter2") as (_, engine):
        with pytest.raises(SherlockError) as caught:
            await say(engine)
    assert "sk-hun" not in str(caught.value)


@pytest.mark.parametrize("dialect", ["0.36.0", "plain"])
async def test_a_backend_with_another_model_is_down_until_ours_is_back(dialect):
    async with served(dialect=dialect) as (backend, engine):
        backend.models[0]["id"] = "another"
        with pytest.raises(EngineUnavailable):
            await say(engine)
        assert not await engine.healthy()
        backend.models[0]["id"] = "scripted"
        assert await engine.healthy()
        assert (await say(engine)).text == "42"


async def test_an_image_is_sent_again_after_a_failure_inside_the_stream():
    session, miss = Session(), Answer(error="Internal server error")
    async with served("first", miss, "second") as (backend, engine):
        assert [(await say(engine, session=session)).text for _ in range(2)] == ["first", "second"]
    sent = [bool(each["messages"][0]["content"][0]["image_url"]) for each in backend.requests]
    assert sent == [True, False, True]


async def test_old_vllm_gets_no_system_turn_and_is_not_asked_to_score_a_sample():
    prompt = Prompt((Turn("system", "Be brief."), Turn("user", "Why?")))
    async with served(dialect="0.10.2") as (backend, engine):
        assert (await say(engine, prompt=prompt)).logprobs
        assert not (await say(engine, SAMPLED)).logprobs
    assert backend.requests[0]["messages"] == [{"role": "user", "content": "Be brief.\n\nWhy?"}]


@pytest.mark.parametrize(
    ("dialect", "card", "image_token", "options", "is_alone"),
    [
        ("0.10.2", {}, [7], {}, True),
        ("0.10.2", {}, None, {}, True),
        ("hidden", {"owned_by": "vllm"}, None, {}, True),
        ("plain", {"id": "meta-llama/Llama-3.2-11B-Vision"}, None, {}, True),
        ("0.10.2", {"mllama_repaired": True}, [7], {}, False),
        ("0.10.2", {}, [1, 2, 3, 4, 5], {}, False),
        ("0.10.2", {}, [7], {"trust_batching": True}, False),
        ("0.11.0", {}, [7], {}, False),
        ("plain", {}, None, {}, False),
    ],
)
async def test_what_may_be_an_unrepaired_mllama_gets_one_call_at_a_time(
    caplog, dialect, card, image_token, options, is_alone
):
    async with FakeBackend(Answer("a b c", delay=0.05), dialect=dialect) as backend:
        backend.models[0] |= card
        backend.image_token = image_token
        async with connect(
            backend=[backend.url], verifier_backend=[backend.url], **options
        ) as both:
            engines = [both.generator.engine, both.verifier.engine] * 2
            await asyncio.gather(
                *(say(each, prompt=Prompt((Turn("user", "?"),))) for each in engines)
            )
    assert (backend.most_active == 1) == is_alone == ("docker/vllm-plugin" in caplog.text)


async def test_an_abandoned_call_keeps_its_place_until_the_server_has_read_it():
    events = []

    def slow(_):
        abandoned.cancel()
        asyncio.get_running_loop().call_later(0.1, events.append, "first is still queued")
        return Answer("a " * 10_000, delay=0.2)

    async with served(slow, lambda _: events.append("second") or "b", dialect="0.10.2") as (
        _,
        engine,
    ):
        text = Prompt((Turn("user", "?"),))
        abandoned = asyncio.create_task(say(engine, Sampling(10_000), text))
        assert (await asyncio.create_task(say(engine, prompt=text))).text == "b"
    assert events == ["first is still queued", "second"]


async def test_a_password_in_the_address_is_not_logged(caplog):
    async with (
        FakeBackend(dialect="0.10.2") as backend,
        connect(backend=[backend.url.replace("//", "//ann:hunter2@")]) as sherlock,
    ):
        backend.models[0]["id"] = "another"
        assert not await sherlock.generator.engine.healthy()
    assert backend.url in caplog.text and "hunter2" not in caplog.text
