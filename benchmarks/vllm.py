"""`correct` on a vLLM with the flags that we ship, against baseline B: a plain client loop on a
default vLLM. Both must serve one model with the same image settings, and be otherwise idle."""

import argparse
import asyncio
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from benchmarks import workloads
from benchmarks.loops import Side, Timing, ours, plain_loop, ready_made, timed
from benchmarks.workloads import MAX_TOKENS, ROUNDS, Case
from sherlock_infer import Strategy, connect
from sherlock_infer.engines.launch.command import SPECULATION_FLAGS


@dataclass(frozen=True)
class Workload:
    cases: list[Case]
    at_once: bool = False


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
        cases = [*warm_up, *(case for each in plan.values() for case in each.cases)]
        pictures = await ready_made(default, cases)
        baseline = partial(plain_loop, http, args.default, default.generator, pictures)
        sides: list[Side] = [baseline, partial(ours, tuned, strategy)]
        for sherlock in (default, tuned):
            await _time(partial(ours, sherlock, strategy), Workload(warm_up, at_once=True))
        print("| workload | charts | B, s | ours, s | faster | our rounds", end=" ")
        print("| same text in our rounds | same text in all |\n| --- |" + " ---: |" * 7)
        for label, workload in plan.items():
            if workload.cases:
                timings = [await _time(side, workload) for side in sides]
                print(_row(label, *timings), flush=True)
        if args.ablate:
            print("\n| long answers, without | ours, s |\n| --- | ---: |")
            for lever, side in {
                "speculation": partial(ours, default, strategy),
                "the exact-repeat stop": partial(ours, tuned, every_round),
            }.items():
                print(f"| {lever} | {(await _time(side, plan['long answers'])).seconds:.1f} |")


async def _time(side: Side, workload: Workload) -> Timing:
    return await timed(side, workload.cases, at_once=workload.at_once)


def _row(label: str, plain: Timing, own: Timing) -> str:
    pairs = list(zip(own.texts, plain.texts, strict=True))
    # After an exact repeat, our last text stands for the rounds that were skipped.
    same = sum(mine + mine[-1:] * (len(theirs) - len(mine)) == theirs for mine, theirs in pairs)
    # Ours also stops at a correction that hits the token limit, where B goes on.
    shared = sum(mine == theirs[: len(mine)] for mine, theirs in pairs)
    rounds = f"{sum(map(len, own.texts))} of {sum(map(len, plain.texts))}"
    return (
        f"| {label} | {len(pairs)} | {plain.seconds:.1f} | {own.seconds:.1f} "
        f"| {plain.seconds / own.seconds:.2f}x | {rounds} | {shared} | {same} |"
    )
