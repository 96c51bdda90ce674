"""The report's Markdown."""

from collections.abc import Iterable, Mapping

from training.report.measures import Measures, Results

_COLUMNS = {
    "well_formed": "well formed",
    "direct": "direct",
    "corrected": "corrected",
    "repaired": "wrong drafts repaired",
    "kept": "right drafts kept",
}
METHOD = (
    "On held-out examples, all greedy, with up to three corrections of which the last is taken. "
    "In brackets are 95% Wilson intervals."
)


def results_table(stages: Mapping[str, Measures]) -> str:
    rows = [[stage, *(getattr(stages[stage], name) for name in _COLUMNS)] for stage in stages]
    return _table(["stage", *_COLUMNS.values()], rows)


def report_page(results: Results) -> str:
    first = next(iter(results.stages))
    shared = _table(
        ["stage", _COLUMNS["repaired"], _COLUMNS["kept"], f"p, repairs against {first}'s"],
        [
            [stage, each.shared_repaired, each.shared_kept, f"{each.repair_p_value:.2g}"]
            for stage, each in results.stages.items()
        ],
    )
    parts = [
        "# Training report",
        f"{METHOD} [report.html](report.html) plots the stages side by side.",
        "## Each stage on its own drafts",
        results_table(results.stages),
        f"## Each stage on the drafts of {first}",
        "The same drafts for all, so the stages can be compared by an exact paired test.",
        shared,
    ]
    for stage in results.stages:
        parts += [
            f"## {stage}",
            f"[Cases to read]({stage}/own-drafts/report.html), [model card](../{stage}/README.md)",
            f"![The training of {stage}](../{stage}/training.png)",
        ]
    return "\n\n".join(parts) + "\n"


def _table(header: list[str], rows: Iterable[list[object]]) -> str:
    lines: list[Iterable[object]] = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
