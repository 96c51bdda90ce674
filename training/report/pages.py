"""The report's Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from sherlock_infer.evaluation import BASELINE
from training.report.measures import CORRECTED, Measures, Results
from training.settings import Settings

_COLUMNS = {
    "well_formed": "in four sections",
    "direct": "direct",
    "corrected": "corrected",
    "repaired": "wrong drafts repaired",
    "kept": "right drafts kept",
}


def method(rounds: int) -> str:
    corrections = "one correction" if rounds == 1 else f"the last of up to {rounds} corrections"
    return (
        f"On held-out examples, all greedy. The corrected answer is {corrections}, with no "
        "checkers. In brackets are 95% Wilson intervals."
    )


def results_table(stages: Mapping[str, Measures]) -> str:
    rows = [[stage, *(getattr(stages[stage], name) for name in _COLUMNS)] for stage in stages]
    return _table(["stage", *_COLUMNS.values()], rows)


def gains_table(results: Results) -> str:
    modes = {BASELINE: "direct", CORRECTED: "corrected"}
    columns = [(mode, rival) for rival in results.rivals for mode in modes]
    header = [f"{modes[mode]} less {rival}" for mode, rival in columns]
    rows = [
        [name, *(gains[mode].get(other, "") for mode, other in (*columns, (CORRECTED, name)))]
        for name in results.measures
        for gains in [results.gains[name]]
    ]
    return _table(["stage", *header, "corrected less its own direct"], rows)


def report_page(results: Results, settings: Settings) -> str:
    parts = [
        "# Training report",
        f"{method(settings.report.rounds)} [report.html](report.html) plots the stages side by "
        "side. `base` is the model that the run started from, with its own prompts and at the "
        "run's image size."
        + (" `plain` is fine-tuned on the short answers alone." * ("plain" in results.rivals)),
        "## Each stage on its own drafts",
        results_table(results.measures),
        "## Gains",
        "In points over direct answers to the same questions, with paired 95% intervals.",
        gains_table(results),
    ]
    shared = [
        [stage, each.shared_repaired, each.shared_kept, f"{each.repair_p_value:.2g}"]
        for stage, each in results.stages.items()
        if each.shared_kept
    ]
    if len(shared) > 1:
        first = shared[0][0]
        header = ["stage", _COLUMNS["repaired"], _COLUMNS["kept"], f"p, repairs against {first}'s"]
        parts += [
            f"## Each stage on the drafts of {first}",
            "The same drafts for all, so the stages can be compared by an exact paired test.",
            _table(header, shared),
        ]
    for name in results.measures:
        parts += [f"## {name}", f"[Cases to read]({name}/own-drafts/report.html)"]
        if name != "base":
            parts[-1] += f", [model card](../{name}/README.md)"
            parts.append(f"![The training of {name}](../{name}/training.png)")
    return "\n\n".join([*parts, "## What to serve", results.verdict]) + "\n"


def _table(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    lines: list[Iterable[object]] = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
