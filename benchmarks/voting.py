"""`vote` and `auto` beside its_hub's adaptive self-consistency, on one vLLM and ChartQA questions.

It needs `pip install "its_hub[lm]==1.2.0"`. Tokens are counted by the server, so that those of
cancelled samples are included: nothing else may use it meanwhile.
"""

import argparse
import asyncio
import importlib
import re
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from sherlock_infer import Question, Sherlock, Strategy, connect
from sherlock_infer.answers import final_answer
from sherlock_infer.engines import Session
from sherlock_infer.evaluation import read_rows
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from sherlock_infer.evaluation.statistics import wilson
from sherlock_infer.profiles.prompts import direct_prompt

Side = Callable[[Question], Awaitable[str]]

_SAMPLES = 8
_MAX_TOKENS = 32


@dataclass
class Totals:
    right: int = 0
    prompt_tokens: int = 0
    written_tokens: int = 0
    seconds: float = 0


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks voting", description=__doc__)
    parser.add_argument("data", type=Path, help="ChartQA questions, in a format of `eval`")
    parser.add_argument("--backend", required=True, help="base URL of a current vLLM")
    parser.add_argument("--api-key", default="none")
    parser.add_argument("--profile", help="the profile, if not the model's own")
    parser.add_argument("--questions", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=3600, help="start no question after this")
    asyncio.run(_compare(parser.parse_args(argv)))


async def _compare(args: argparse.Namespace) -> None:
    chartqa, (*rows, warm_up) = find_benchmark("chartqa"), read_rows(args.data)
    server = {"backend": [args.backend], "backend_api_key": args.api_key, "profile": args.profile}
    async with connect(**server) as sherlock, aiohttp.ClientSession() as http:
        sides: dict[str, Side] = {
            "greedy `direct`": partial(_ours, sherlock, Strategy(mode="direct", temperature=0)),
            "`vote`": partial(_ours, sherlock, Strategy(mode="vote", samples=_SAMPLES)),
            "its_hub": partial(_its_hub, sherlock, args.backend, args.api_key),
        }
        totals = {name: Totals() for name in sides}
        await sides["`vote`"](await chartqa.question(warm_up, sherlock))
        asked, ends = 0, time.monotonic() + args.seconds
        # The sides take turns on each question, so that a slow moment of the machine hits them all.
        for row in rows[: args.questions]:
            if time.monotonic() > ends:
                break
            question, asked = await chartqa.question(row, sherlock), asked + 1
            for name, side in sides.items():
                read, written = await _token_counts(http, args.backend)
                started = time.perf_counter()
                answer = await side(question)
                totals[name].seconds += time.perf_counter() - started
                now_read, now_written = await _token_counts(http, args.backend)
                totals[name].right += bool(chartqa.is_right(row, answer))
                totals[name].prompt_tokens += now_read - read
                totals[name].written_tokens += now_written - written
    _print(totals, asked)


def _print(totals: dict[str, Totals], n: int) -> None:
    print(f"| side | right of {n} | 95% interval | tokens read | tokens written | seconds |")
    print("| --- |" + " ---: |" * 5)
    for name, total in totals.items():
        low, high = wilson(total.right, n)
        print(
            f"| {name} | {total.right} | {low:.0%} to {high:.0%} | {total.prompt_tokens / n:.0f} "
            f"| {total.written_tokens / n:.1f} | {total.seconds / n:.2f} |"
        )
    print("\nTokens and seconds are for one question.")


async def _ours(sherlock: Sherlock, strategy: Strategy, question: Question) -> str:
    strategy = strategy.model_copy(update={"max_tokens": _MAX_TOKENS})
    session = Session(caller=uuid.uuid4().hex)  # A new caller finds nothing in the cache.
    return (await sherlock.run(question, strategy, session=session)).answer


async def _its_hub(sherlock: Sherlock, url: str, api_key: str, question: Question) -> str:
    """It gets our prompt, sampling and answer extraction, so that only the policies differ."""
    its_hub = importlib.import_module("its_hub")
    profile = sherlock.generator.profile
    # Its samples share the server's cache with each other, and through a fresh key with no others.
    content: list[object] = [
        {"type": "image_url", "image_url": {"url": picture.url}, "uuid": uuid.uuid4().hex}
        for picture in question.images
    ]
    content.append({"type": "text", "text": direct_prompt(profile, question).turns[-1].text})
    policy = its_hub.AdaptiveSelfConsistency(
        consistency_space_projection_func=lambda text: (final_answer(text) or text).lower()
    )
    async with its_hub.OpenAICompatibleLanguageModel(
        url,
        api_key,
        sherlock.generator.engine.info.model,
        temperature=profile.sample_temperature,
        max_completion_tokens=_MAX_TOKENS,
    ) as model:
        reply = await policy.ainfer(model, [its_hub.api.ChatMessage("user", content)], _SAMPLES)
    return str(reply["content"])


async def _token_counts(http: aiohttp.ClientSession, url: str) -> list[int]:
    async with http.get(url.removesuffix("/v1") + "/metrics", raise_for_status=True) as reply:
        metrics = await reply.text()
    return [
        round(sum(map(float, re.findall(rf"^vllm:{name}_tokens_total\S* (\S+)", metrics, re.M))))
        for name in ("prompt", "generation")
    ]
