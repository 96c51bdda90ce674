"""The `sherlock-infer` command. Commands import what is heavy only when they run."""

import sys

import typer

from sherlock_infer.app.cli import ask, batch, calibrate, evaluate, prompts, serve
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
cli.add_typer(prompts.commands, name="prompts")


def main() -> None:
    try:
        cli()
    except (SherlockError, OSError) as error:
        sys.exit(f"error: {escaped(' '.join(str(error).split())).plain}")
