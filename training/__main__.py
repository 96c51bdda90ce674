"""`training/run_all.sh PRESET OUT`, once the environment is installed."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from filelock import FileLock, Timeout

from sherlock_infer.errors import InputError, SherlockError
from training import ledger
from training.presets import load_settings
from training.settings import Settings, Stage, Trained


def run_all(
    preset: Annotated[str, typer.Argument(help="A preset's name, or a settings file.")],
    out: Annotated[Path, typer.Argument(help="The run's folder. Name it again to resume.")],
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", envvar="SHERLOCK_SET", help="NAME=VALUE. Repeat it for more."),
    ] = None,
    until: Annotated[
        Stage | None,
        typer.Option(envvar="SHERLOCK_UNTIL", help="Stop after this stage, with no report."),
    ] = None,
    rebuild: Annotated[
        bool,
        typer.Option(
            "--rebuild", envvar="SHERLOCK_REBUILD", help="Redo the stages whose settings changed."
        ),
    ] = False,
) -> None:
    """Train a vision model to correct itself, stage by stage, and evaluate every stage."""
    from training import preflight

    settings, out = load_settings(preset, changes or ()), out.expanduser().resolve()
    if out.exists() and any(out.iterdir()) and not (out / "work").is_dir():
        raise InputError(f"{out} holds something other than a training run. Name another output.")
    preflight.check(settings, out)
    (out / "work").mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / "work/lock", blocking=False).acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing {out}.") from error
    with lock:
        settings = ledger.with_precision(settings, out)
        ledger.reconcile(settings, out, rebuild=rebuild)
        _train(settings, out, until)


def _train(settings: Settings, out: Path, until: Stage | None) -> None:
    """Each checkpoint is evaluated as soon as it exists, so a stopped run has a report too."""
    from training.recipe import NothingToTrainOn, Recipe
    from training.report.held_out import HeldOut

    recipe = Recipe(settings, out)
    if until in settings.stages:
        for stage in settings.stages[: settings.stages.index(until) + 1]:
            recipe.build(stage)
        return
    held_out = HeldOut(recipe)
    held_out.add("base")
    rivals: list[Trained] = ["plain"] if recipe.has_plain_rival else []
    for name in (*rivals, *settings.stages):
        try:
            recipe.build(name)
        except NothingToTrainOn:
            held_out.show()  # The stages before it may be worth serving.
            raise
        held_out.add(name)
    held_out.show()


def main(arguments: list[str] | None = None) -> None:
    cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    cli.command()(run_all)
    try:
        cli(arguments, prog_name="training/run_all.sh")
    except (SherlockError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
