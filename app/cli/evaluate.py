"""`sherlock-infer eval`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from sherlock_infer.app.cli.options import expand

from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.strategy import Options


@expand("engine", EngineOptions, "Engine")
@expand("options", Options, "Every mode", omit={"json_schema"})
def evaluate(
    data: Path,
    out: Annotated[Path, typer.Option()],
    engine: EngineOptions,
    options: Options,
    modes: str = "direct,correct",
    benchmark: str | None = None,
    limit: int | None = None,
    concurrency: int | None = None,
) -> None:
    """Measure what each mode gains and costs on questions with known answers."""
    from sherlock_infer import evaluation

    arms, rows = evaluation.parse_arms(modes, options), evaluation.read_rows(data)

    async def work() -> evaluation.StoredRun:
        async with connect(engine) as sherlock:
            return await evaluation.evaluate(
                sherlock,
                rows,
                arms,
                out,
                benchmark=benchmark,
                limit=limit,
                concurrency=concurrency or (16 if engine.backend else 1),
                on_progress=lambda done, total: print(f"{done}/{total}", flush=True),
            )

    for name, outcomes in asyncio.run(work()).outcomes.items():
        print(name, sum(each.score or 0 for each in outcomes.values()), "of", len(outcomes))
