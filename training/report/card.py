"""A checkpoint's model card, with a plot of its training."""

from collections import Counter
from pathlib import Path

import tomli_w
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sherlock_infer.storage.files import write_atomically
from sherlock_infer.storage.journal import read_journal
from training.data.examples import Dropped, Example
from training.optimise.job import Job, Step
from training.report.measures import Measures
from training.report.pages import method, results_table

_TAUGHT = {
    "plain": "on the short answers alone, as a rival to the other stages",
    "r0": "to answer in four sections, on labelled set A",
    "sft": "on labelled responses, directly and after a draft by R0",
    "offline": "on pairs of a labelled response and one that was continued on a noisy image",
    "iter1": "on pairs that the offline stage's model made with no labels",
    "iter2": "on pairs that the first iteration's model made with no labels",
}


def write_card(job: Job, folder: Path, measures: Measures | None = None) -> None:
    settings = job.settings
    taught = _TAUGHT[job.stage]
    if (job.stage, settings.control) == ("sft", "sft"):
        taught = "on labelled responses alone"
    too_long = list(read_journal(job.dropped, Dropped))
    kept = sum(1 for _ in read_journal(job.examples, Example)) - len(too_long)
    not_made = read_journal(job.folder.with_name(f"{job.stage}-data") / "dropped.jsonl", Dropped)
    dropped = Counter(each.reason for each in (*not_made, *too_long))
    shown = settings.model_dump(exclude_none=True, exclude={"summary", "needs", "machine"})
    results = (
        f"{method(settings.report.rounds)}\n\n{results_table({job.stage: measures})}"
        if measures
        else None
    )
    parts = [
        "---\nlibrary_name: transformers\npipeline_tag: image-text-to-text\n---",
        f"# Sherlock {job.stage}",
        f"`{settings.base.model}` after the `{job.stage}` stage of the Sherlock recipe (Ding and "
        f"Zhang, arXiv 2505.22651), which trains it {taught}. Serve this folder with "
        "`sherlock-infer serve --model FOLDER`.",
        "## Licences",
        f"The weights are bound by both.\n\n- Base model: {settings.base.licence}.\n"
        f"- Data: {settings.data.licence}.",
        "## Data",
        f"{kept} examples from `{settings.data.source}` were kept, and {dropped.total()} dropped.",
        "\n".join(f"- {count}: {reason}" for reason, count in dropped.most_common()),
        "![Training](training.png)",
        "## Results",
        results or "Not evaluated yet: that comes at the end of the run.",
        "## Settings",
        f"```toml\n{tomli_w.dumps(shown)}```",
    ]
    _plot(job.steps(), {"kept": kept, **dropped}).savefig(folder / "training.png")
    write_atomically(folder / "README.md", "\n\n".join(filter(None, parts)) + "\n")


def _plot(steps: list[Step], counts: dict[str, int]) -> Figure:
    panels = {"loss": "loss", "margin": "margin over the reference, nats", "logprob": "nats"}
    names = {ending: [n for n in steps[0].means if n.endswith(ending)] for ending in panels}
    names = {ending: each for ending, each in names.items() if each}
    figure = Figure((4 * (len(names) + 1), 3), layout="constrained")
    *curves, bars = figure.subplots(1, len(names) + 1)
    for axes, ending in zip(curves, names, strict=True):
        for name in names[ending]:
            values = [step.means[name] for step in steps]
            axes.plot([step.step for step in steps], values, ".-", ms=3, lw=1, label=name)
        axes.set(xlabel="step", ylabel=panels[ending])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(frameon=False)
    colours = ["tab:green", *["tab:grey"] * (len(counts) - 1)]
    bars.bar_label(bars.barh(list(counts), list(counts.values()), color=colours), padding=2)
    bars.set(xlabel="examples", xlim=(0, 1.2 * max(counts.values())))
    bars.invert_yaxis()
    return figure
