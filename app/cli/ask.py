"""`sherlock-infer ask`: one question, with each round shown as it is written."""

import asyncio
import mimetypes
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sherlock_infer.app.cli.display import RunDisplay
from sherlock_infer.app.cli.options import PagesOption, expand
from sherlock_infer.connection import EngineOptions, connect
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.core.validation import check_question, check_strategy
from sherlock_infer.errors import InputError
from sherlock_infer.media.loading import MediaLoader, local_source

_INTERRUPTED = 130
_TRIAL_EDGE = 64


@expand("engine", EngineOptions, "Engine")
@expand("strategy", Strategy, "Strategy")
def ask(
    *,
    images: Annotated[
        list[str] | None, typer.Argument(metavar="IMAGE", help="Images or PDFs, as files or URLs.")
    ] = None,
    text: Annotated[str, typer.Argument(metavar="QUESTION", help="In quotes.")],
    engine: EngineOptions,
    strategy: Strategy,
    draft: Annotated[
        str | None, typer.Option(envvar="SHERLOCK_DRAFT", help="An existing response to correct.")
    ] = None,
    pages: PagesOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", envvar="SHERLOCK_JSON", help="Print only the result object.")
    ] = False,
) -> None:
    """Answer one question, showing each round as it is written."""
    if _names_an_image(text):
        raise InputError(f"The question comes last: sherlock-infer ask {text} 'What is this?'")
    with asyncio.Runner() as runner:
        try:
            with RunDisplay(progress_only=as_json) as display:
                work = _answer(images or [], text, draft, pages, engine, strategy, display)
                trace = runner.get_loop().run_until_complete(work)
        except KeyboardInterrupt:
            # A download or a forward pass cannot be stopped in its thread, and none needs saving.
            print("Cancelled.", file=sys.stderr, flush=True)
            os._exit(_INTERRUPTED)
    if as_json:
        print(trace.model_dump_json(indent=2, ensure_ascii=True))


async def _answer(
    images: list[str],
    text: str,
    draft: str | None,
    pages: str | None,
    engine: EngineOptions,
    strategy: Strategy,
    display: RunDisplay,
) -> Trace:
    # Whatever can be refused is, before a model loads.
    check_strategy(strategy, engine, engine.checker_names)
    display.wait_for("Reading the images")
    trial = MediaLoader(engine, _TRIAL_EDGE, engine.allow_media_host)
    tried = await trial.tried([local_source(image) for image in images], pages)
    check_question(Question(text, tuple(first for _, first in tried), draft=draft), strategy)
    display.wait_for("Connecting to the backend" if engine.backend else "Loading the model")
    async with connect(engine) as sherlock:
        display.wait_for("Working")
        pictures = await sherlock.media.load_all([data for data, _ in tried], pages)
        question = Question(text, pictures, draft=draft)
        return await sherlock.run(question, strategy, on_event=display.show)


def _names_an_image(text: str) -> bool:
    media_type = mimetypes.guess_type(text[-255:])[0] or ""
    return media_type.startswith(("image/", "application/pdf")) and (
        " " not in text or Path(text[-255:]).is_file()
    )
