"""The two ways to correct an answer that benchmarks compare: a plain client's loop, and ours."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.workloads import MAX_TOKENS, ROUNDS, Case
from sherlock_infer import Question, Sherlock, Strategy
from sherlock_infer.engines import Session
from sherlock_infer.engines.model import Model
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles.prompts import correction_prompt, direct_prompt


@dataclass(frozen=True)
class Rounds:
    texts: list[str]
    read: int
    written: int


Side = Callable[[Case], Awaitable[Rounds]]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cases: list[Rounds]

    @property
    def texts(self) -> list[list[str]]:
        return [case.texts for case in self.cases]


async def timed(side: Side, cases: Sequence[Case], *, at_once: bool = False) -> Timing:
    started = time.perf_counter()
    done = await asyncio.gather(*map(side, cases)) if at_once else [await side(c) for c in cases]
    return Timing(time.perf_counter() - started, done)


async def ready_made(sherlock: Sherlock, cases: Sequence[Case]) -> dict[Path, Picture]:
    """A plain client is handed its images outside its time. Ours reads and shrinks its own."""
    pictures = {case.image: await sherlock.media.load(case.image) for case in cases}
    assert all(picture.url for picture in pictures.values())
    return pictures


async def plain_loop(
    http: aiohttp.ClientSession,
    url: str,
    model: Model,
    pictures: dict[Path, Picture],
    case: Case,
    rounds: int = ROUNDS,
    **settings: Any,
) -> Rounds:
    """The server's own caches serve its rounds. On vLLM, fresh keys keep other runs out of them."""
    key, question = uuid.uuid4().hex, Question(case.question)
    image = {"type": "image_url", "image_url": {"url": pictures[case.image].url}, "uuid": key}
    prompt, drafts, read, written = direct_prompt(model.profile, question), [], 0, 0
    for _ in range(1 + rounds):
        content = [image, {"type": "text", "text": prompt.turns[-1].text}]
        body: dict[str, Any] = {
            "model": model.engine.info.model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": MAX_TOKENS,
            "cache_salt": key,
            **settings,
        }
        async with http.post(f"{url}/chat/completions", json=body, raise_for_status=True) as reply:
            result = await reply.json()
        drafts.append(result["choices"][0]["message"]["content"].strip())
        read += result["usage"]["prompt_tokens"]
        written += result["usage"]["completion_tokens"]
        prompt = correction_prompt(model.profile, question, drafts[-1])
    return Rounds(drafts, read, written)


async def ours(sherlock: Sherlock, strategy: Strategy, case: Case) -> Rounds:
    question = Question(case.question, (await sherlock.media.load(case.image),))
    session = Session(caller=uuid.uuid4().hex)  # A new caller finds nothing in the cache.
    trace = await sherlock.run(question, strategy, session=session)
    if trace.stop_reason in ("engine_error", "context_limit"):
        raise RuntimeError(f"A round failed, so the time means nothing: {trace.stop_reason}")
    texts = [attempt.text for attempt in trace.attempts]
    return Rounds(texts, trace.usage.prompt_tokens, trace.usage.completion_tokens)
