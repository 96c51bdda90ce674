"""One key cannot starve another, and operators can tell keys apart."""

import asyncio
from hashlib import sha256

from structlog.testing import capture_logs

from sherlock_infer.engines.turns import Turns
from tests.engines.waiting import until
from tests.fakes import Reply
from tests.server.harness import refusal

KEYS = ["greedy-key", "modest-key"]
SILENT = Reply("never", delay=3600)


def ask(api, key, question="wait"):
    headers = {"Authorization": f"Bearer {key}"}
    body = {"question": question}
    return asyncio.create_task(api.http.post("/v1/sherlock/direct", json=body, headers=headers))


def by_question(prompt):
    return SILENT if prompt.turns[-1].text.startswith("wait") else "42"


async def test_a_key_that_fills_the_queue_neither_shuts_another_out_nor_goes_before_it(serve):
    api = await serve(by_question, api_key=KEYS, max_concurrency=1, max_queue=3)
    flood = [ask(api, KEYS[0])]
    await until(lambda: api.engine.active)
    flood += [ask(api, KEYS[0]) for _ in range(3)]
    await until(lambda: api.server.admission.waiting == 3)
    refusal(await ask(api, KEYS[0]), 429)
    modest = ask(api, KEYS[1], "now")
    await until(lambda: api.server.admission.waiting == 4)
    assert await api.metric("sherlock_open_requests", key="1") == 4
    flood[0].cancel()
    assert (await modest).status_code == 200
    assert api.engine.prompts[:2] == ["wait", "now"]
    for request in flood:
        request.cancel()


async def test_a_key_that_fills_the_memory_leaves_another_its_share(serve):
    api = await serve(by_question, api_key=KEYS, max_memory_mb=1)
    large = ask(api, KEYS[0], "wait" + "x" * 400_000)
    await until(lambda: api.engine.active)
    refusal(await ask(api, KEYS[0], "now"), 429)
    assert (await ask(api, KEYS[1], "now")).status_code == 200
    refusal(await ask(api, KEYS[1], "x" * 200_000), 429)
    large.cancel()


async def test_logs_and_metrics_name_a_key_by_its_place(serve):
    api = await serve(api_key=KEYS)
    with capture_logs() as lines:
        for key in (KEYS[1], KEYS[0], KEYS[1], "wrong-key"):
            await ask(api, key)
        await until(lambda: len(lines) == 4)
    assert [line["key"] for line in lines] == ["2", "1", "2", "none"]
    assert await api.metric("sherlock_requests_total", key="2") == 2
    assert await api.metric("sherlock_tokens_total", key="1") == 11
    shown = str(lines) + (await api.http.get("/metrics")).text
    assert not any(key in shown or sha256(key.encode()).hexdigest()[:8] in shown for key in KEYS)


async def test_callers_take_turns_and_a_cancelled_one_loses_no_place():
    turns, order = Turns(1), []

    async def work(caller):
        await turns.acquire(caller)
        order.append(caller)
        await asyncio.sleep(0)
        turns.release(caller)

    await turns.acquire("a")
    tasks = [asyncio.create_task(work(caller)) for caller in "xyaaabbc"]
    await asyncio.sleep(0)
    tasks[0].cancel()
    turns.release("a")
    tasks[1].cancel()  # Its turn has just come.
    await asyncio.wait(tasks, timeout=60)
    assert "".join(order) == "bcabaa"
