"""The `sherlock-infer` command. Commands import what is heavy only when they run."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from sherlock_infer.app.cli import ask, batch, calibrate, doctor, evaluate, prompts, serve
from sherlock_infer.app.cli.rounds import escaped
from sherlock_infer.errors import SherlockError

cli = typer.Typer(
    help="Self-correcting answers from vision-language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command("serve")(serve.serve)
cli.command("ask")(ask.ask)
cli.command("batch")(batch.batch)
cli.command("eval")(evaluate.evaluate)
cli.command("calibrate")(calibrate.calibrate)
cli.command("doctor")(doctor.doctor)
cli.add_typer(prompts.commands, name="prompts")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"sherlock-infer {version('sherlock-infer')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        cli()
    except (SherlockError, OSError) as error:
        sys.exit(f"error: {escaped(' '.join(str(error).split())).plain}")
