"""`sherlock-infer prompts fetch`."""

from typing import Annotated

import typer

from sherlock_infer.profiles.released import PUBLISHED, fetch_template

commands = typer.Typer(
    help="The exact prompts of the released weights and MM-Verify.", no_args_is_help=True
)


@commands.command()
def fetch(
    source: Annotated[
        str | None,
        typer.Option("--from", envvar="SHERLOCK_FROM", help="A file or URL to take one from."),
    ] = None,
) -> None:
    """Download the templates, check their pinned hashes and store them."""
    if source:
        print(f"Stored {fetch_template(source)}")
        return
    for published in PUBLISHED.values():
        print(f"Stored {fetch_template(published.url, published)}")
