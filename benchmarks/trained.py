"""What correction costs on weights that were trained to correct: `direct`, `correct` and `auto`,
beside a plain loop of four calls on the same engine. `eval` gives their accuracy."""

import argparse
import asyncio
import uuid
from dataclasses import replace
from functools import partial
from pathlib import Path

import aiohttp

from benchmarks import workloads
from benchmarks.loops import Rounds, Side, ours, plain_loop, ready_made, timed
from sherlock_infer import Question, Sherlock, Strategy, connect
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.profiles.prompts import correction_prompt, direct_prompt


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks trained", description=__doc__)
    parser.add_argument("data", type=Path, help="held-out questions, in a format of `eval`")
    parser.add_argument("checkpoint", type=Path, help="a folder that the recipe saved")
    parser.add_argument("--backend", help="base URL of a vLLM that serves it; else it is embedded")
    parser.add_argument("--dtype", default="auto", help="of the embedded engine")
    parser.add_argument("--questions", type=int, default=16)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8])
    asyncio.run(_compare(parser.parse_args(argv)))


async def _compare(args: argparse.Namespace) -> None:
    engine = (
        {"backend": args.backend}
        if args.backend
        else {"model": args.checkpoint, "dtype": args.dtype}
    )
    async with (
        connect(**engine, profile=args.checkpoint / "sherlock_profile.toml") as sherlock,
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http,
    ):
        *cases, warm_up = workloads.charts(args.data, args.questions + 1, "")
        sides: dict[str, Side] = {
            f"`{mode}`": partial(ours, sherlock, Strategy(mode=mode, temperature=0, checkers=[]))
            for mode in ("direct", "correct", "auto")
        }
        sides["plain loop"] = partial(_embedded_loop, sherlock)
        if args.backend:
            model, pictures = sherlock.generator, await ready_made(sherlock, cases)
            loop = partial(plain_loop, http, args.backend, model, pictures)
            sides["plain loop"] = partial(loop, max_tokens=model.profile.max_tokens)
        await sides["`correct`"](warm_up)
        print("| clients | side | seconds | over `direct` | calls | tokens written |")
        print("| ---: | --- |" + " ---: |" * 4)
        for clients in args.clients:
            groups = [cases[at : at + clients] for at in range(0, len(cases), clients)]
            direct = 0.0
            for name, side in sides.items():
                timings = [await timed(side, group, at_once=True) for group in groups]
                done = [case for timing in timings for case in timing.cases]
                seconds = sum(timing.seconds for timing in timings) / len(cases)
                direct = direct or seconds
                print(
                    f"| {clients} | {name} | {seconds:.2f} | {seconds / direct:.2f}x "
                    f"| {sum(len(case.texts) for case in done) / len(done):.1f} "
                    f"| {sum(case.written for case in done) / len(done):.0f} |",
                    flush=True,
                )
    print("\nEach is for one question. No checker runs.")


async def _embedded_loop(sherlock: Sherlock, case: workloads.Case) -> Rounds:
    """The engine's cache serves its rounds, but it is given no draft to follow."""
    model, session = sherlock.generator, Session(caller=uuid.uuid4().hex)
    question = Question(case.question, (await sherlock.media.load(case.image),))
    prompt, replies = direct_prompt(model.profile, question), []
    for _ in range(1 + workloads.ROUNDS):
        sampling = Sampling(model.profile.max_tokens)
        replies.append(await complete(model.engine, replace(prompt, guess=""), sampling, session))
        prompt = correction_prompt(model.profile, question, replies[-1].text.strip())
    return Rounds(
        [reply.text for reply in replies],
        sum(reply.usage.prompt_tokens for reply in replies),
        sum(reply.usage.completion_tokens for reply in replies),
    )
