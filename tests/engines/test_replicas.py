import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

from sherlock_infer.connection import connect
from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling, Session, replicas
from sherlock_infer.errors import EngineError, EngineUnavailable, InputError, SetupError
from tests.engines.waiting import until
from tests.fake_backend import Answer, FakeBackend
from tests.fakes import plain_picture


@pytest.fixture
async def backends(monkeypatch):
    monkeypatch.setattr(replicas, "RECHECK_SECONDS", 0.01)
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(FakeBackend(name)) for name in "abc"]


@pytest.fixture
async def sherlock(backends):
    async with connect(backend=[each.url for each in backends]) as sherlock:
        yield sherlock


async def answers(sherlock, count):
    return [(await sherlock.ask(None, "Who?", mode="direct")).answer for _ in range(count)]


async def is_heard(sherlock, name):
    return name in await answers(sherlock, 3)


async def test_rounds_stay_on_one_replica_while_requests_spread(backends, sherlock):
    options = {"mode": "correct", "early_stop": "off"}
    traces = await asyncio.gather(
        *(sherlock.ask(plain_picture(), "Q", **options) for _ in "123456")
    )
    assert all(len({attempt.text for attempt in trace.attempts}) == 1 for trace in traces)
    assert [each.stats["calls"] for each in backends] == [8, 8, 8]


async def test_new_requests_avoid_the_busy_replica(backends, sherlock):
    backends[0].replies = [Answer("slow " * 1000, delay=0.05)]
    prompt = Prompt((Turn("user", "Q"),))
    async with aclosing(
        sherlock.generator.engine.generate(prompt, Sampling(999), Session())
    ) as busy:
        await anext(busy)
        assert await answers(sherlock, 4) == ["b", "c", "b", "c"]


async def test_a_dead_replica_is_skipped_and_rejoins(backends, sherlock):
    await backends[0].stop()
    assert set(await answers(sherlock, 4)) == {"b", "c"}
    assert await sherlock.generator.engine.healthy()
    await backends[0].start()
    await until(lambda: is_heard(sherlock, "a"))


async def test_a_replica_that_fails_its_health_check_gets_no_more_work(backends, sherlock):
    backends[0].replies, backends[0].is_healthy = [Answer(status=500, error="dead")], False
    assert set(await answers(sherlock, 6)) == {"b", "c"}
    assert backends[0].stats["calls"] == 1


async def test_a_round_that_produced_nothing_moves_with_its_image(backends, sherlock):
    backends[0].replies = ["a", Answer(dies=True)]
    trace = await sherlock.ask(plain_picture(), "Q", mode="correct", select="last")
    assert [attempt.text for attempt in trace.attempts] == ["a", "b", "b"]
    assert backends[1].requests[0]["messages"][0]["content"][0]["image_url"]


async def test_a_round_that_has_begun_is_never_repeated(backends, sherlock):
    backends[0].replies = [Answer("half of", dies=True, delay=0.02)]
    with pytest.raises(EngineError, match="mid-reply"):
        await answers(sherlock, 1)
    assert [each.stats["calls"] for each in backends] == [1, 0, 0]


@pytest.mark.parametrize(
    ("failure", "error", "calls"),
    [
        (Answer(status=400, error="bad"), InputError, 1),
        (Answer(error="crashed"), EngineError, 2),
        (Answer(status=503, error="loading"), EngineUnavailable, 3),
    ],
)
async def test_a_failing_request_is_not_spread_further_than_can_help(
    backends, sherlock, failure, error, calls
):
    for backend in backends:
        backend.replies = [failure]
    with pytest.raises(error):
        await answers(sherlock, 1)
    assert sum(each.stats["calls"] for each in backends) == calls


async def test_with_every_replica_dead_it_is_unavailable(backends, sherlock):
    for backend in backends:
        await backend.stop()
    assert not await sherlock.generator.engine.healthy()
    with pytest.raises(EngineUnavailable):
        await answers(sherlock, 1)


async def test_a_replica_that_is_down_at_start_joins_later(backends, caplog):
    await backends[0].stop()
    async with connect(backend=[each.url for each in backends]) as sherlock:
        assert backends[0].url in caplog.text
        assert set(await answers(sherlock, 4)) == {"b", "c"}
        await backends[0].start()
        await until(lambda: is_heard(sherlock, "a"))


async def test_a_replica_that_returns_with_another_model_stays_out(backends, sherlock):
    await backends[0].stop()
    await answers(sherlock, 1)
    backends[0].models[0]["id"] = "other"
    await backends[0].start()
    await asyncio.sleep(0.1)
    assert not await is_heard(sherlock, "a")


async def test_replicas_of_different_models_are_refused(backends):
    backends[2].models[0]["id"] = "other"
    with pytest.raises(SetupError, match=f"{backends[2].url} serves other"):
        async with connect(backend=[each.url for each in backends]):
            pass
