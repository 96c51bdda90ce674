"""The report's plots, as SVG data URLs."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sherlock_infer.evaluation.report.tables import UNITS, acceptance, per_question
from sherlock_infer.evaluation.summary import Summary
from sherlock_infer.media.picture import data_url

_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
_MARKERS = "osD^vPX"
Arms = Mapping[str, Summary]


def run_plots(modes: Arms) -> dict[str, str]:
    """By title."""
    arms = {name: arm for name, arm in modes.items() if arm["accuracy"] is not None}
    plots: dict[str, Callable[[Axes], None]] = {}
    if any(arm["against_direct"] for arm in arms.values()):
        plots["Gain over direct, with paired 95% intervals"] = lambda axes: _gains(axes, arms)
    for unit in UNITS:
        if any(acceptance(arm, unit) for arm in arms.values()):
            plots[f"Errors against the share of {unit} accepted"] = partial(_errors, arms, unit)
    if any(arm["rounds"] for arm in arms.values()):
        plots["Accuracy by round"] = lambda axes: _rounds(axes, arms)
    if arms:
        plots["Accuracy against tokens"] = lambda axes: _cost(axes, arms, "total_tokens", "tokens")
        plots["Accuracy against time"] = lambda axes: _cost(axes, arms, "seconds", "seconds")
    return {title: _drawn(draw) for title, draw in plots.items()}


def comparison_plots(runs: Mapping[str, Arms]) -> dict[str, str]:
    return {"Accuracy, with 95% intervals": _drawn(lambda axes: _runs(axes, runs))}


def _drawn(draw: Callable[[Axes], None]) -> str:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.2, 3.4), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        if axes.get_legend_handles_labels()[1]:
            figure.legend(loc="outside lower center", ncols=3)
        file = io.BytesIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Type"))
        figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    return data_url("image/svg+xml", file.getvalue())


def _look(index: int) -> dict[str, Any]:
    """A mode looks the same in every plot."""
    return {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)]}


def _point(axes: Axes, x: float, arm: Summary, index: int, label: str | None) -> None:
    axes.plot(
        [x, x], [100 * end for end in arm["interval"]], color=_look(index)["color"], alpha=0.4
    )
    axes.plot(x, 100 * arm["accuracy"], linestyle="", label=label, **_look(index))
    axes.set_ylabel("accuracy, %")


def _gains(axes: Axes, arms: Arms) -> None:
    for index, (name, arm) in enumerate(arms.items()):
        if change := arm["against_direct"]:
            ends = [100 * end for end in change["interval"]]
            axes.plot(ends, [name, name], color=_look(index)["color"], alpha=0.4)
            axes.plot([100 * change["difference"]], [name], **_look(index))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.margins(y=0.2)
    axes.invert_yaxis()
    axes.set_xlabel("points")


def _errors(arms: Arms, unit: str, axes: Axes) -> None:
    for index, (name, arm) in enumerate(arms.items()):
        if figures := acceptance(arm, unit):
            points = [(100 * each["accepted"], 100 * each["errors"]) for each in figures["curve"]]
            axes.plot(*zip(*points, strict=True), label=name, markevery=[-1], **_look(index))
    axes.set(xlabel=f"{unit} accepted, surest first, %", ylabel="errors among them, %")
    axes.set_xlim(0, 103)
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()


def _rounds(axes: Axes, arms: Arms) -> None:
    for index, (name, arm) in enumerate(arms.items()):
        if arm["rounds"]:
            axes.plot(
                [100 * each["accuracy"] for each in arm["rounds"]], label=name, **_look(index)
            )
    axes.set_xticks(range(max(len(arm["rounds"]) for arm in arms.values())))
    axes.set(xlabel="round", ylabel="accuracy, %")


def _cost(axes: Axes, arms: Arms, key: str, unit: str) -> None:
    for index, (name, arm) in enumerate(arms.items()):
        _point(axes, per_question(arm, key), arm, index, name)
    axes.update_datalim([(0, 0)], updatey=False)
    axes.autoscale_view()
    axes.set_xlim(left=0)
    axes.set_xlabel(f"{unit} a question")


def _runs(axes: Axes, runs: Mapping[str, Arms]) -> None:
    names = list(dict.fromkeys(name for arms in runs.values() for name in arms))
    for index, name in enumerate(names):
        label: str | None = name
        for place, arms in enumerate(runs.values()):
            if name in arms and arms[name]["accuracy"] is not None:
                offset = 0.5 * ((index + 0.5) / len(names) - 0.5)
                _point(axes, place + offset, arms[name], index, label)
                label = None
    axes.set_xticks(range(len(runs)), list(runs), rotation=30, horizontalalignment="right")
