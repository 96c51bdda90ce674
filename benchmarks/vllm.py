"""`correct` on a vLLM with the flags that we ship, against baseline B: a plain client loop on a
default vLLM. Both must serve one model with the same image settings, and be otherwise idle."""

import argparse
import asyncio
import shlex
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks import workloads
from benchmarks.workloads import MAX_TOKENS, ROUNDS, Case
from sherlock_infer import Question, Sherlock, Strategy, connect
from sherlock_infer.engines import Session
from sherlock_infer.engines.launch.command import SPECULATION_FLAGS
from sherlock_infer.engines.model import Model
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles.prompts import correction_prompt, direct_prompt

Side = Callable[[Case], Awaitable[list[str]]]
"""Answers a case, and returns each round's text."""


@dataclass(frozen=True)
class Workload:
    cases: list[Case]
    at_once: bool = False


@dataclass(frozen=True)
class Timing:
    seconds: float
    texts: list[list[str]]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks vllm", description=__doc__)
    parser.add_argument("data", type=Path, help="questions about charts, in a format of `eval`")
    parser.add_argument("--default", required=True, help="base URL of a vLLM with default flags")
    flags = shlex.join(SPECULATION_FLAGS)
    parser.add_argument("--tuned", required=True, help=f"base URL of a vLLM with {flags}")
    parser.add_argument("--profile", help="the profile, if not the model's own")
    parser.add_argument("--clients", type=int, default=8, help="charts that are asked at once")
    parser.add_argument("--charts", type=int, default=5, help="charts that are asked in turn")
    parser.add_argument(
        "--select",
        choices=["last", "guarded"],
        default="last",
        help="B returns its last round. `guarded` may add a call, which B does not make",
    )
    parser.add_argument("--ablate", action="store_true", help="also time each lever's absence")
    asyncio.run(_compare(parser.parse_args(argv)))


async def _compare(args: argparse.Namespace) -> None:
    strategy = Strategy(
        mode="correct",
        rounds=ROUNDS,
        temperature=0,
        max_tokens=MAX_TOKENS,
        select=args.select,
        checkers=[],
    )
    every_round = strategy.model_copy(update={"early_stop": "off"})
    charts = partial(workloads.charts, args.data)
    plan = {
        "long answers": Workload(charts(args.charts, workloads.LONG)),
        "short answers": Workload(charts(args.charts, workloads.SHORT)),
        "long answers, at once": Workload(charts(args.clients, workloads.LONG), at_once=True),
        "short answers, at once": Workload(charts(args.clients, workloads.SHORT), at_once=True),
    }
    warm_up = charts(2, workloads.SHORT, skip=max(args.clients, args.charts))
    async with (
        connect(backend=[args.default], profile=args.profile) as default,
        connect(backend=[args.tuned], profile=args.profile) as tuned,
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http,
    ):
        # B is handed its images ready-made, outside its time. Ours reads and shrinks its own.
        cases = [*warm_up, *(case for each in plan.values() for case in each.cases)]
        pictures = {case.image: await default.media.load(case.image) for case in cases}
        assert all(picture.url for picture in pictures.values())
        baseline = partial(_plain_loop, http, args.default, default.generator, pictures)
        sides: list[Side] = [baseline, partial(_ours, tuned, strategy)]
        for sherlock in (default, tuned):
            await _time(partial(_ours, sherlock, strategy), Workload(warm_up, at_once=True))
        print("| workload | charts | B, s | ours, s | faster | our rounds", end=" ")
        print("| same text in our rounds | same text in all |\n| --- |" + " ---: |" * 7)
        for label, workload in plan.items():
            if workload.cases:
                timings = [await _time(side, workload) for side in sides]
                print(_row(label, *timings), flush=True)
        if args.ablate:
            print("\n| long answers, without | ours, s |\n| --- | ---: |")
            for lever, side in {
                "speculation": partial(_ours, default, strategy),
                "the exact-repeat stop": partial(_ours, tuned, every_round),
            }.items():
                print(f"| {lever} | {(await _time(side, plan['long answers'])).seconds:.1f} |")


async def _time(side: Side, workload: Workload) -> Timing:
    started = time.perf_counter()
    if workload.at_once:
        texts = await asyncio.gather(*map(side, workload.cases))
    else:
        texts = [await side(case) for case in workload.cases]
    return Timing(time.perf_counter() - started, texts)


def _row(label: str, plain: Timing, ours: Timing) -> str:
    pairs = list(zip(ours.texts, plain.texts, strict=True))
    # After an exact repeat, our last text stands for the rounds that were skipped.
    same = sum(mine + mine[-1:] * (len(theirs) - len(mine)) == theirs for mine, theirs in pairs)
    # Ours also stops at a correction that hits the token limit, where B goes on.
    shared = sum(mine == theirs[: len(mine)] for mine, theirs in pairs)
    rounds = f"{sum(map(len, ours.texts))} of {sum(map(len, plain.texts))}"
    return (
        f"| {label} | {len(pairs)} | {plain.seconds:.1f} | {ours.seconds:.1f} "
        f"| {plain.seconds / ours.seconds:.2f}x | {rounds} | {shared} | {same} |"
    )


async def _plain_loop(
    http: aiohttp.ClientSession, url: str, model: Model, pictures: dict[Path, Picture], case: Case
) -> list[str]:
    """Baseline B. vLLM's own caches serve its rounds; fresh keys keep other runs out of them."""
    key, question = uuid.uuid4().hex, Question(case.question)
    image = {"type": "image_url", "image_url": {"url": pictures[case.image].url}, "uuid": key}
    prompt, drafts = direct_prompt(model.profile, question), []
    for _ in range(1 + ROUNDS):
        content = [image, {"type": "text", "text": prompt.turns[-1].text}]
        body: dict[str, Any] = {
            "model": model.engine.info.model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": MAX_TOKENS,
            "cache_salt": key,
        }
        async with http.post(f"{url}/chat/completions", json=body, raise_for_status=True) as reply:
            drafts.append((await reply.json())["choices"][0]["message"]["content"].strip())
        prompt = correction_prompt(model.profile, question, drafts[-1])
    return drafts


async def _ours(sherlock: Sherlock, strategy: Strategy, case: Case) -> list[str]:
    question = Question(case.question, (await sherlock.media.load(case.image),))
    session = Session(caller=uuid.uuid4().hex)  # A new caller finds nothing in the cache.
    trace = await sherlock.run(question, strategy, session=session)
    if trace.stop_reason in ("engine_error", "context_limit"):
        raise RuntimeError(f"A round failed, so the time means nothing: {trace.stop_reason}")
    return [attempt.text for attempt in trace.attempts]
