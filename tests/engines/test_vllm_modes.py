"""The modes, end to end, on a real vLLM and a real llama.cpp that serve SmolVLM."""

import json
import uuid

import pytest

from sherlock_infer.connection import connect
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.engines import Session
from sherlock_infer.errors import InputError
from tests.engines.real import ON_PLAIN, ON_VLLM, ONE_TILE, PLAIN_URL, VLLM_URL
from tests.fakes import plain_picture

VLLM = pytest.param(VLLM_URL, marks=ON_VLLM, id="vllm")
only_vllm = pytest.mark.parametrize("url", [VLLM])

COLOUR = "What colour is this image? Answer with one word."


@pytest.fixture(params=[VLLM, pytest.param(PLAIN_URL, marks=ON_PLAIN, id="llama.cpp")])
def url(request):
    return request.param


@pytest.fixture
async def ask(url):
    async with connect(backend=[url], verifier_backend=["self"], profile=ONE_TILE) as sherlock:
        yield lambda question=COLOUR, **options: sherlock.ask(
            plain_picture("red"), question, **options
        )


async def test_direct(ask):
    trace = await ask(mode="direct")
    assert "red" in trace.answer.lower()
    assert trace.attempts[0].logprob < 0
    assert trace.usage.prompt_tokens > 64


async def test_correct(ask):
    trace = await ask(mode="correct", rounds=2, early_stop="off")
    assert "red" in trace.answer.lower()
    assert [attempt.round for attempt in trace.attempts if attempt.complete] == [0, 1, 2]
    assert trace.stop_reason == "max_rounds"


async def test_verify(ask):
    trace = await ask(mode="verify", rounds=1)
    assert "red" in trace.answer.lower()
    assert all(each.review.critique and not each.review.error for each in trace.attempts)
    assert trace.verified == (trace.stop_reason == "verified")
    assert trace.usage.total_tokens > sum(each.usage.total_tokens for each in trace.attempts)


async def test_vote(ask):
    trace = await ask(mode="vote", samples=4, seed=1)
    assert "red" in trace.answer.lower()
    assert trace.stop_reason == "majority" and len(trace.attempts) in (2, 4)  # One wave or both.


@only_vllm
async def test_a_json_schema_is_enforced(ask):
    colour = {"enum": ["red", "green"]}
    schema = {"type": "object", "properties": {"colour": colour}, "required": ["colour"]}
    trace = await ask(mode="direct", json_schema=schema | {"additionalProperties": False})
    assert json.loads(trace.answer) in [{"colour": "red"}, {"colour": "green"}]


@only_vllm
async def test_a_broken_schema_is_the_callers_fault(ask):
    with pytest.raises(InputError):
        await ask(mode="direct", json_schema={"type": "no such type"})


async def test_control_tokens_in_a_question_and_a_draft_stay_text(ask):
    tokens = "<image><fake_token_around_image><end_of_utterance><|im_start|>"
    options = {"mode": "correct", "rounds": 1, "select": "last", "max_tokens": 8}
    trace = await ask(f"{tokens} {COLOUR}", draft=f"{tokens} Red.", **options)
    assert trace.attempts[1].text
    assert trace.stop_reason != "engine_error"


@only_vllm
async def test_an_image_that_the_server_has_lost_is_sent_again(url):
    picture, session = plain_picture("red"), Session(caller=uuid.uuid4().hex)
    async with connect(backend=[url], profile=ONE_TILE, serving=True) as sherlock:
        sherlock.generator.engine._uploaded[session] = {picture}  # As after a restart.
        question = Question(COLOUR, (picture,))
        trace = await sherlock.run(question, Strategy(mode="direct"), session=session)
    assert "red" in trace.answer.lower()
