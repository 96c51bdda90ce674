"""What the gateway costs in front of a scripted engine, beside other gateways. Linux only."""

import argparse
from pathlib import Path

import uvloop

from benchmarks.gateway import costs, peers
from benchmarks.gateway.rig import rig

_PARTS = ("peers", "rounds", "chunks", "growth")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks gateway", description=__doc__)
    parser.add_argument("--peers", type=Path, help="a venv made by benchmarks/peers.sh")
    parser.add_argument("--requests", type=int, default=60, help="in each throughput run")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    args = parser.parse_args(argv)
    uvloop.run(_measure(args.only, args.peers and args.peers.absolute(), max(3, args.requests)))


async def _measure(parts: list[str], venv: Path | None, requests: int) -> None:
    for part in parts:
        async with rig() as bench:
            if part == "peers":
                await peers.compare(bench, venv, requests)
            elif part == "rounds":
                await costs.per_round(bench, requests // 3)
            else:
                gateway = await bench.gateway([await bench.backend()])
                if part == "chunks":
                    await costs.chunks(bench, gateway, words=4 * requests)
                else:
                    await costs.growth(bench, gateway, repeats=max(1, requests // 12))
