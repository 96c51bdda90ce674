"""`sherlock-infer eval`: what each mode gains and costs on questions with known answers."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel, Field

from sherlock_infer.app.cli.options import expand
from sherlock_infer.connection import EngineOptions
from sherlock_infer.core.strategy import Options


class EvalOptions(BaseModel):
    modes: str = Field(
        "direct,correct",
        description="Modes, or variants such as correct:select=last and vote:samples=4. `evidence` "
        "asks again about every printed answer, for `calibrate`. Greedy direct is always run. "
        "With --json-schema the default is auto.",
    )
    question: str = Field("", description="Asked of each row that has none.")
    pages: str | None = Field(None, description="Of PDFs and TIFFs, such as 1-3,7.")
    benchmark: str | None = Field(None, description="Use this benchmark's prompt and scoring.")
    limit: int | None = Field(None, ge=1, description="Only the first N questions.")
    concurrency: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="Questions at once: 1 on the embedded engine, else 16.",
    )
    judge_model: str | None = Field(
        None, description="Grades what rules cannot; `self` names the generator."
    )
    judge_backend: list[str] = Field([], description="Base URL of the judge.")
    judge_api_key: str | None = Field(None, description="Key for --judge-backend.", repr=False)
    fragility: bool = Field(False, description="Add the fragility probe. It needs a judge.")
    benchmark_mirror: str | None = Field(
        None, description="Another base URL to download named benchmarks from."
    )


@expand("engine", EngineOptions, "Engine")
@expand("options", Options, "Every mode")
@expand("settings", EvalOptions, "Evaluation")
def evaluate(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="JSONL, CSV, XLSX or Parquet with `question`, `image` and `answer`; or any of "
            "mmbench, mmvet, mme, mmmu, mmstar, ai2d, hallusionbench, mathvista, chartqa; "
            "or `paper` for the first eight.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(envvar="SHERLOCK_OUT", help="Folder for the traces and the report.")
    ],
    settings: EvalOptions,
    options: Options,
    engine: EngineOptions,
) -> None:
    """Measure what each mode gains and costs. Run it again to resume, or to add modes."""
    from sherlock_infer.app.cli.evaluating import evaluate_and_report

    evaluate_and_report(data, out, settings, options, engine)
