"""The embedded engine beside a `llama-server` that serves the same model at the same tiles.

The two take turns on each chart, and no chart is shown twice. Start the server afresh, since it
remembers the images of an earlier run.
"""

import argparse
import asyncio
import resource
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks import workloads
from benchmarks.loops import Timing, ours, plain_loop, ready_made, timed
from benchmarks.workloads import LONG, MAX_TOKENS, ROUNDS, SHORT
from sherlock_infer import Strategy, connect

_DIRECT = Strategy(mode="direct", temperature=0, max_tokens=MAX_TOKENS)
_EVERY_ROUND = {"rounds": ROUNDS, "early_stop": "off", "select": "last", "checkers": []}
_CORRECT = _DIRECT.model_copy(update={"mode": "correct", **_EVERY_ROUND})
_WORK = {
    "a short answer": (SHORT, _DIRECT),
    "a short answer and three corrections": (SHORT, _CORRECT),
    "a long answer and three corrections": (LONG, _CORRECT),
    "100 tokens": (LONG, _DIRECT.model_copy(update={"max_tokens": 100})),
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks llama_cpp", description=__doc__)
    parser.add_argument("data", type=Path, help="questions about charts, in a format of `eval`")
    parser.add_argument("--peer", required=True, help="the server's base URL, ending in /v1")
    parser.add_argument("--charts", type=int, default=5, help="for each kind of work")
    parser.add_argument("--dtype", default="auto")
    asyncio.run(_compare(parser.parse_args(argv)))


async def _compare(args: argparse.Namespace) -> None:
    async with (
        connect(dtype=args.dtype, device="cpu") as sherlock,
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http,
    ):
        cases = workloads.charts(args.data, 1 + len(_WORK) * args.charts, SHORT)
        pictures = await ready_made(sherlock, cases)
        peer = partial(plain_loop, http, args.peer, sherlock.generator, pictures)
        await peer(cases[-1], rounds=0)
        await ours(sherlock, _DIRECT, cases[-1])
        print("| work | llama.cpp, s | ours, s | faster | calls | tokens read | tokens written |")
        print("| --- |" + " ---: |" * 6)
        for index, (label, (instruction, strategy)) in enumerate(_WORK.items()):
            settings: dict[str, Any] = {"max_tokens": strategy.max_tokens}
            if label == "100 tokens":  # Neither may stop sooner. It comes last, for this lasts.
                settings["ignore_eos"] = True
                vars(sherlock.generator.engine)["_end_tokens"].clear()
            theirs, mine = [], []
            for case in workloads.charts(args.data, args.charts, instruction, index * args.charts):
                mine.append(await timed(partial(ours, sherlock, strategy), [case]))
                # Ours stops at a correction that is empty or cut off, and then so does the peer.
                rounds = len(mine[-1].texts[0]) - 1
                theirs.append(await timed(partial(peer, rounds=rounds, **settings), [case]))
            print(_row(label, theirs, mine), flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"\nEach is a mean, the peer's first. Peak memory of our process: {peak:.2f} GB")


def _row(label: str, *sides: list[Timing]) -> str:
    (theirs, mine), count = (sum(each.seconds for each in side) for side in sides), len(sides[0])
    calls = sum(len(each.texts[0]) for each in sides[0]) / count
    read, written = (
        ", ".join(f"{sum(getattr(t.cases[0], name) for t in side) / count:.0f}" for side in sides)
        for name in ("read", "written")
    )
    return (
        f"| {label} | {theirs / count:.2f} | {mine / count:.2f} | {theirs / mine:.2f}x "
        f"| {calls:.1f} | {read} | {written} |"
    )
