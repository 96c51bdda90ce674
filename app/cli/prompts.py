"""`sherlock-infer prompts fetch`."""

from typing import Annotated

import typer

from sherlock_infer.profiles.released import fetch_template

commands = typer.Typer(help="The released weights' correction template.", no_args_is_help=True)


@commands.command()
def fetch(
    source: Annotated[
        str | None,
        typer.Option("--from", envvar="SHERLOCK_FROM", help="A file or URL to take it from."),
    ] = None,
) -> None:
    """Download the template, check its pinned hash and store it."""
    print(f"Stored {fetch_template(source)}")
