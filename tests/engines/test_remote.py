"""What goes over the wire to each kind of server, and what is made of its faults."""

import io
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sherlock_infer.connection import connect
from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.remote import open_remote
from sherlock_infer.engines.remote.dialects import Dialect, dialect_of
from sherlock_infer.engines.remote.replies import read_reply
from sherlock_infer.errors import (
    EngineError,
    EngineUnavailable,
    InputError,
    RateLimited,
    SetupError,
)
from sherlock_infer.media.picture import FilePicture
from sherlock_infer.profiles import PROFILE_FILE
from tests.fake_backend import DIALECTS, END_OF_TURN, Answer, FakeBackend
from tests.fakes import plain_picture

SCORED = Sampling(50, logprobs=True)


@asynccontextmanager
async def served(*replies, **options):
    async with FakeBackend(*replies, **options) as backend:
        engine = await open_remote([backend.url], None, options.get("api_key"))
        try:
            yield backend, engine
        finally:
            await engine.aclose()


def about(picture=None):
    return Prompt((Turn("user", "What?", (picture or plain_picture(),)),))


def image_parts(backend):
    return [request["messages"][0]["content"][0] for request in backend.requests]


@pytest.mark.parametrize(
    ("version", "owner", "dialect"),
    [
        ("0.36.0", "vllm", Dialect.VLLM),
        ("0.32.0+cpu", "vllm", Dialect.VLLM),
        ("1.0rc1", "vllm", Dialect.VLLM),
        ("0.10.2", "vllm", Dialect.OLD_VLLM),
        ("0.9.1", "vllm", Dialect.OLD_VLLM),
        (None, "vllm", Dialect.OLD_VLLM),
        (None, "openai", Dialect.PLAIN),
        ("unknown", None, Dialect.PLAIN),
    ],
)
def test_the_dialect_follows_the_version(version, owner, dialect):
    assert dialect_of(version, owner) is dialect


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_sampling_the_key_and_the_session_are_always_sent(dialect):
    session = Session()
    async with served(dialect=dialect, api_key="secret") as (backend, engine):
        await complete(engine, about(), Sampling(9, seed=0), session)
    expected = {"max_tokens": 9, "temperature": 0, "top_p": 1, "seed": 0}
    if dialect != "plain":
        expected |= {"top_k": -1, "repetition_penalty": 1}
    assert expected.items() <= backend.requests[0].items()
    assert backend.headers[0]["X-Session-ID"] == session.id


async def test_an_image_is_uploaded_once_and_again_after_a_cache_miss():
    session = Session()
    async with served() as (backend, engine):
        for lost in (False, False, True, False):
            if lost:
                backend.cached_images.clear()
            assert (await complete(engine, about(), SCORED, session)).text == "42"
    sent = [bool(part["image_url"]) for part in image_parts(backend)]
    assert sent == [True, False, False, True, False]
    assert len({part["uuid"] for part in image_parts(backend)}) == 1


async def test_cache_keys_differ_by_caller_and_image_and_hide_the_caller():
    calls = [("ann", "red"), ("ann", "red"), ("ann", "blue"), ("bob", "red")]
    async with served() as (backend, engine):
        for caller, colour in calls:
            await complete(engine, about(plain_picture(colour)), SCORED, Session(caller))
    uuids = [part["uuid"] for part in image_parts(backend)]
    salts = [request["cache_salt"] for request in backend.requests]
    assert uuids[0] == uuids[1] and len(set(uuids)) == 3
    assert salts[0] == salts[2] != salts[3]
    assert "ann" not in uuids[0] + salts[0]


async def test_old_vllm_gets_only_our_own_encoding_in_every_round():
    file = io.BytesIO()
    Image.new("RGB", (40, 40), "red").save(file, "JPEG")
    picture, session = FilePicture(file.getvalue(), "image/jpeg", 40 * 40), Session("ann")
    async with served(dialect="0.10.2") as (backend, engine):
        for _ in range(2):
            await complete(engine, about(picture), SCORED, session)
    expected = {"type": "image_url", "image_url": {"url": picture.reencoded_url}}
    assert image_parts(backend) == [expected, expected]
    assert picture.reencoded_url != picture.url


async def test_a_server_that_returns_as_another_version_gets_that_dialect():
    session = Session()
    async with served() as (backend, engine):
        await complete(engine, about(), SCORED, session)
        await backend.stop()
        assert not await engine.healthy()
        backend.dialect = "0.10.2"
        await backend.start()
        await complete(engine, about(), SCORED, session)
    assert "uuid" not in image_parts(backend)[1]


@pytest.mark.parametrize("refused", ["logprobs", "stream_options"])
async def test_a_plain_server_is_asked_only_once_for_what_it_refuses(refused):
    async with served("a b", dialect="plain", refuses=[refused]) as (backend, engine):
        for _ in range(2):
            reply = await complete(engine, about(), SCORED, Session())
    assert (reply.text, reply.usage.completion_tokens) == ("a b", 2)
    assert bool(reply.logprobs) == (refused != "logprobs")
    assert [refused in request for request in backend.requests] == [True, False, False]


async def test_one_bad_request_does_not_cost_later_ones_their_logprobs():
    refusal = Answer(status=400, error="bad image")
    async with served(refusal, refusal, refusal, "fine", dialect="plain") as (_, engine):
        with pytest.raises(InputError, match="bad image"):
            await complete(engine, about(), SCORED, Session())
        assert (await complete(engine, about(), SCORED, Session())).logprobs


async def test_the_end_of_turn_token_is_scored_but_is_not_text():
    async with served("a b") as (_, engine):
        reply = await complete(engine, about(), SCORED, Session())
    assert [token for token, _ in reply.logprobs] == ["a", " b", ""]
    assert END_OF_TURN not in reply.text


async def test_what_a_server_would_silently_ignore_is_refused():
    async with served(dialect="plain") as (backend, engine):
        with pytest.raises(InputError, match="This backend cannot"):
            await complete(engine, replace(about(), prefill="It is"), SCORED, Session())
    assert not backend.requests


@pytest.mark.parametrize(("dialect", "is_sent"), [("plain", True), ("0.10.2", False)])
async def test_a_schema_goes_to_any_server_that_may_enforce_it(dialect, is_sent):
    async with served(dialect=dialect) as (backend, engine):
        await complete(engine, about(), replace(SCORED, json_schema={}), Session())
    assert ("response_format" in backend.requests[-1]) == is_sent


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        (Answer("half", error="worker died"), EngineError, "worker died"),
        (Answer("half", finish_reason=None), EngineError, "cut off"),
        (Answer("half", finish_reason="abort"), EngineError, "abort"),
        (Answer("half", dies=True), EngineError, "lost"),
        (Answer(status=500, error="broken"), EngineError, "500: broken"),
        (Answer(status=503, error="busy"), EngineUnavailable, "503: busy"),
        (Answer(status=429, error="busy"), RateLimited, "429: busy"),
        (Answer(status=400, error="x" * 10**6), InputError, "x{400}$"),
    ],
)
async def test_a_failure_is_never_taken_for_a_reply_or_retried(answer, kind, message):
    async with served(answer) as (backend, engine):
        with pytest.raises(kind, match=message) as caught:
            await complete(engine, about(), SCORED, Session())
    assert caught.type is kind
    assert len(backend.requests) == 1


class Recording:
    """A response whose bytes arrive in the given blocks."""

    status = 200

    def __init__(self, blocks):
        self.blocks, self.content = blocks, self

    async def iter_any(self):
        for block in self.blocks:
            yield block


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 200)), st.sampled_from(["\n", "\r\n"]))
async def test_a_stream_reads_the_same_however_it_is_split(cuts, newline):
    lines = [
        ": comment",
        'data: {"choices": [{"delta": {"content": "größer"}}]}',
        'data:{"choices": [{"delta": {"content": " 図\\n"}, "finish_reason": "stop"}]}',
        "data: [DONE]",
    ]
    data, cuts = "".join(line + 2 * newline for line in lines).encode(), sorted(cuts)
    blocks = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    *pieces, completion = [item async for item in read_reply(Recording(blocks))]
    assert pieces == ["größer", " 図\n"]
    assert completion.text == "größer 図\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda url: {"backend_api_key": "wrong"}, "refused the key"),
        (lambda url: {"backend": [url.removesuffix("/v1")]}, "usually ends in /v1"),
        (lambda url: {"backend": [url.removeprefix("http://")]}, "a base URL looks like"),
        (lambda url: {"model": "absent"}, "does not serve absent.*one of: scripted, adapter"),
        (lambda url: {"model": None}, "serves 2 models"),
    ],
)
async def test_start_up_names_what_is_wrong(change, message):
    async with FakeBackend(api_key="secret") as backend:
        backend.models.append({"id": "adapter"})
        options = {"backend": [backend.url], "backend_api_key": "secret", "model": "scripted"}
        with pytest.raises(SetupError, match=message):
            async with connect(**options | change(backend.url)):
                pass


async def test_start_up_names_a_backend_that_is_down():
    async with FakeBackend() as backend:
        pass
    with pytest.raises(SetupError, match=f"{backend.url} is not ready.*cannot be reached"):
        await open_remote([backend.url])


async def test_the_profile_follows_the_weights_behind_a_served_name(tmp_path):
    (tmp_path / PROFILE_FILE).write_text("name = 'mine'")
    for root, name in [(str(tmp_path), "mine"), ("lhpku20010120/MM-Verify", "mm-verify")]:
        async with FakeBackend(model="alias") as backend:
            backend.models[0]["root"] = root
            async with connect(backend=[backend.url + "/"]) as sherlock:
                assert sherlock.generator.profile.name == name


@pytest.mark.parametrize(("end", "opens"), [(["<think>", "\u010a"], True), (["</think>"], False)])
async def test_a_template_that_opens_the_thinking_is_known_before_any_reply(end, opens):
    async with served() as (backend, engine):
        backend.template_end = ["assistant", *end]
        assert (await engine.discover()).info.opens_thinking == opens
