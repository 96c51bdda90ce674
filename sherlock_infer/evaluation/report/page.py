"""The report as one HTML page that loads nothing."""

import asyncio
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from sherlock_infer.answers import same_answer
from sherlock_infer.core.limits import Limits
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.arms import BASELINE
from sherlock_infer.evaluation.report import plots, remarks, tables
from sherlock_infer.evaluation.store import Outcome, StoredRun
from sherlock_infer.evaluation.summary import Summary
from sherlock_infer.media.loading import MediaLoader
from sherlock_infer.media.picture import data_url

_CASES_OF_A_KIND = 20
_THUMBNAIL_EDGE = 560
_KINDS = ("broke", "fixed", "changed, still wrong")


@dataclass(frozen=True)
class Changes:
    """The questions that one arm fixed, broke, or answered differently and still wrongly."""

    arm: str
    kind: str
    count: int
    cases: list[tuple[Outcome, Outcome]]
    """The direct outcome, and the arm's."""


def run_page(summary: Summary, run: StoredRun, rows: Sequence[Row]) -> str:
    changes = _changes(run)
    shown = {outcome.id for each in changes for _, outcome in each.cases}
    with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop of its own.
        work = _thumbnails([row for row in rows if row.id in shown])
        thumbnails = thread.submit(asyncio.run, work).result()
    judges = "".join(f", judge {judge}" for judge in summary["judges"])
    return _render(
        title=f"{summary['model']} on {summary['benchmark']} data",
        subtitle=f"Profile {summary['profile']}{judges}. The baseline, direct, is greedy.",
        findings=remarks.findings(summary),
        cautions=remarks.cautions(summary),
        tables=tables.run_tables(summary),
        plots=plots.run_plots(summary["modes"]),
        changes=changes,
        thumbnails=thumbnails,
    )


def comparison_page(summary: Summary) -> str:
    models = dict.fromkeys(run["model"] for run in summary["runs"].values())
    return _render(
        title=f"{len(summary['runs'])} runs compared",
        subtitle=", ".join(models),
        cautions=remarks.cautions(summary),
        tables=tables.comparison_tables(summary),
        plots=plots.comparison_plots({name: run["modes"] for name, run in summary["runs"].items()}),
    )


def _render(**values: Any) -> str:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return str(jinja2.Template(source, autoescape=True, trim_blocks=True).render(values))


def _changes(run: StoredRun) -> list[Changes]:
    direct, found = run.outcomes[BASELINE], []
    for name, outcomes in run.outcomes.items():
        cases: dict[str, list[tuple[Outcome, Outcome]]] = {kind: [] for kind in _KINDS}
        for outcome in outcomes.values():
            before = direct.get(outcome.id, outcome)
            if kind := _kind_of_change(before, outcome):
                cases[kind].append((before, outcome))
        found += [
            Changes(name, kind, len(c), c[:_CASES_OF_A_KIND]) for kind, c in cases.items() if c
        ]
    return found


def _kind_of_change(before: Outcome, after: Outcome) -> str | None:
    broke, fixed, still_wrong = _KINDS
    if before.score is None or after.score is None:
        return None
    if after.score != before.score:
        return fixed if after.score > before.score else broke
    if after.score < 1 and (old := before.trace) and (new := after.trace):
        is_same = old.answer == new.answer or same_answer(old.answer, new.answer, old.question)
        return None if is_same else still_wrong
    return None


async def _thumbnails(rows: Sequence[Row]) -> dict[str, str]:
    """Of each row's first image. URLs are not fetched a second time."""
    loader, thumbnails = MediaLoader(Limits(), _THUMBNAIL_EDGE), {}
    for row in rows:
        for image in row.images[:1]:
            if not (isinstance(image, str) and image.lower().startswith("http")):
                with suppress(InputError):
                    file = io.BytesIO()
                    (await loader.load(image)).pixels.save(file, "WEBP", quality=70, method=2)
                    thumbnails[row.id] = data_url("image/webp", file.getvalue())
    return thumbnails
