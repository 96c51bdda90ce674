"""`sherlock-infer doctor`: checks a running deployment from outside, as a client."""

import asyncio
from typing import Annotated

import typer

from sherlock_infer.app.cli.rounds import escaped


def doctor(
    url: Annotated[str, typer.Argument(help="The gateway's address.")] = "http://127.0.0.1:8000",
    api_key: Annotated[
        str, typer.Option(envvar="SHERLOCK_API_KEY", help="Of several, the first is used.")
    ] = "",
    timeout: Annotated[float, typer.Option(min=1, help="Seconds for each request.")] = 300,
) -> None:
    """Check that a running server reads images, and keeps requests apart. Exits 1 on a failure."""
    if failures := asyncio.run(_report(url, api_key.split(",")[0].strip(), timeout)):
        print(f"\n{failures} failed.")
        raise typer.Exit(1)
    print("\nNothing failed.")


async def _report(url: str, api_key: str, seconds: float) -> int:
    from sherlock_infer.app.doctor.checks import examine
    from sherlock_infer.app.doctor.gateway import reach

    failures = 0
    async with reach(url, api_key, seconds) as gateway:
        async for finding in examine(gateway):
            detail = escaped(" ".join(finding.detail.split())).plain
            print(f"{finding.status:<5}{finding.check:<14}{detail}", flush=True)
            if finding.status == "FAIL":
                failures += 1
                print(f"{'':<19}What to do: {finding.advice}", flush=True)
    return failures
