"""A summary as tables, which the terminal and the page both show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sherlock_infer.evaluation.arms import BASELINE
from sherlock_infer.evaluation.summary import Summary

_ABSENT = "-"
UNITS = ("answers", "fields")
"""What can be accepted, or sent for review."""


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    best: list[tuple[int, int]] = field(default_factory=list)
    """The row and column of each cell to mark as the best."""


def run_tables(summary: Summary) -> list[Table]:
    modes = summary["modes"]
    tables = [
        _accuracy(modes),
        _fields(modes),
        _acceptance(modes),
        _cost(modes),
        _rounds(modes),
        _breakdown(modes, "outcomes", "outcome", "What the results said of themselves."),
        _breakdown(modes, "checkers", "finding", "Of every attempt that was checked."),
        _verifier(modes),
        _categories(modes),
    ]
    return [table for table in [*tables, _fragility(summary["fragility"])] if table.rows]


def comparison_tables(summary: Summary) -> list[Table]:
    runs = {name: run["modes"] for name, run in summary["runs"].items()}
    runs |= {"mean": summary["modes"]} if summary["modes"] else {}
    names = list(dict.fromkeys(name for modes in runs.values() for name in modes))
    others = [name for name in names if name != BASELINE]
    accuracy = [
        [run, *(_percent(modes.get(name, {}).get("accuracy")) for name in names)]
        for run, modes in runs.items()
    ]
    changes = [
        [run, *(_difference(modes.get(name, {}).get("against_direct")) for name in others)]
        for run, modes in runs.items()
        if others
    ]
    by_round = {f"{run}, {name}": arm for run, modes in runs.items() for name, arm in modes.items()}
    best = [
        (row, 1 + names.index(name))
        for row, modes in enumerate(runs.values())
        if (name := best_mode(modes))
    ]
    tables = [
        Table("Accuracy", "In percent.", ["", *names], accuracy, best),
        Table("Against direct", "In points, with paired 95% intervals.", ["", *others], changes),
        _rounds(by_round),
    ]
    return [table for table in tables if table.rows]


def best_mode(modes: Mapping[str, Summary]) -> str | None:
    """The most accurate of several, and among equals the one that uses fewest tokens."""
    ranks = {
        name: (-arm["accuracy"], arm["total_tokens"])
        for name, arm in modes.items()
        if arm["accuracy"] is not None
    }
    return min(ranks, key=ranks.__getitem__) if len(ranks) > 1 else None


def _accuracy(modes: Mapping[str, Summary]) -> Table:
    rows = []
    for name, arm in modes.items():
        change = arm["against_direct"]
        interval = " [{}, {}]".format(*map(_percent, arm["interval"])) if arm["interval"] else ""
        counts = [str(change[key]) if change else _ABSENT for key in ("fixed", "broken")]
        score = _percent(arm["accuracy"]) + interval
        rows.append([name, str(arm["n"]), score, _difference(change), *counts])
    note = "In percent, with 95% intervals. Differences are paired, question by question."
    header = ["mode", "n", "accuracy", "against direct", "fixed", "broken"]
    best = [(row, 0) for row, name in enumerate(modes) if name == best_mode(modes)]
    return Table("Accuracy", note, header, rows, best)


def _fields(modes: Mapping[str, Summary]) -> Table:
    scored = {name: arm["fields"] for name, arm in modes.items() if arm["fields"]}
    columns = [each["by_field"] | {"all fields": each} for each in scored.values()]
    pointers = dict.fromkeys(pointer for each in scored.values() for pointer in each["by_field"])
    rows = [
        [
            pointer,
            str(max(column[pointer]["n"] for column in columns if pointer in column)),
            *(_percent(column.get(pointer, {}).get("accuracy")) for column in columns),
        ]
        for pointer in [*pointers, "all fields"]
        if columns
    ]
    return Table("Accuracy by field", "In percent.", ["field", "n", *scored], rows)


def _acceptance(modes: Mapping[str, Summary]) -> Table:
    header, rows = ["mode", "of"], []
    for unit in UNITS:
        for name, arm in modes.items():
            if figures := acceptance(arm, unit):
                shares = figures["accepted_at"]
                header[2:] = [f"at {float(errors):.0%} errors" for errors in shares]
                rows.append([name, unit, *map(_percent, shares.values())])
    note = "In percent, of these very rows. For new ones, run calibrate --max-error."
    return Table("Share that can be accepted", note, header, rows)


def acceptance(arm: Summary, unit: str) -> Summary | None:
    figures: Summary | None = (arm if unit == "answers" else arm["fields"] or {}).get("acceptance")
    return figures


def _cost(modes: Mapping[str, Summary]) -> Table:
    direct = per_question(modes[BASELINE], "seconds")
    rows = [
        [
            name,
            f"{per_question(arm, 'attempts'):.1f}",
            f"{per_question(arm, 'total_tokens'):,.0f}",
            f"{per_question(arm, 'completion_tokens'):,.0f}",
            f"{per_question(arm, 'seconds'):.2f}",
            f"{per_question(arm, 'seconds') / direct:.2f}x" if direct else _ABSENT,
        ]
        for name, arm in modes.items()
    ]
    header = ["mode", "attempts", "tokens", "written", "seconds", "time / direct"]
    return Table("Cost of a question", "Each mode pays in full for work it shared.", header, rows)


def per_question(arm: Summary, key: str) -> float:
    return float(arm[key] / max(arm["n"] - arm["failed"], 1))


def _rounds(modes: Mapping[str, Summary]) -> Table:
    most = max(len(arm["rounds"]) for arm in modes.values())
    rows = [
        [name, *map(_round, arm["rounds"]), *[_ABSENT] * (most - len(arm["rounds"]))]
        for name, arm in modes.items()
        if arm["rounds"]
    ]
    note = "The latest attempt, returned or not. In brackets, fixed and broken since round 0."
    return Table("Accuracy by round", note, ["mode", *map(str, range(most))], rows)


def _round(figures: Summary) -> str:
    is_counted = figures["round"] and "fixed" in figures
    counts = f" (+{figures['fixed']} -{figures['broken']})" if is_counted else ""
    return _percent(figures["accuracy"]) + counts


def _breakdown(modes: Mapping[str, Summary], key: str, label: str, note: str) -> Table:
    rows = [
        [name, value, str(each["n"]), _percent(each["accuracy"])]
        for name, arm in modes.items()
        if set(arm[key]) != {"unchecked"}
        for value, each in arm[key].items()
    ]
    return Table(f"Accuracy by {label}", note, ["mode", label, "n", "accuracy"], rows)


def _verifier(modes: Mapping[str, Summary]) -> Table:
    rows = [
        [
            name,
            *(str(verifier[key]) for key in ("n", "passed", "unknown")),
            *(_percent(verifier[key]) for key in ("precision", "recall")),
        ]
        for name, arm in modes.items()
        if (verifier := arm["verifier"])
    ]
    note = "Precision: passed attempts that were right. Recall: right attempts that were passed."
    header = ["mode", "reviewed", "passed", "no verdict", "precision", "recall"]
    return Table("Verifier", note, header, rows)


def _categories(modes: Mapping[str, Summary]) -> Table:
    rows = [
        [
            category or "(none)",
            str(direct["n"]),
            *(
                _percent(arm["categories"].get(category, {}).get("accuracy"))
                for arm in modes.values()
            ),
        ]
        for category, direct in modes[BASELINE]["categories"].items()
    ]
    return Table("Accuracy by category", "In percent.", ["category", "n", *modes], rows)


def _fragility(probe: Summary | None) -> Table:
    rows = []
    if probe:
        shares = [_percent(probe[key]) for key in ("accuracy_before", "accuracy", "reflection")]
        rows.append([str(probe["n"]), str(probe["skipped"]), *shares])
    note = "One early step of the direct response is falsified, and the model goes on from it."
    header = ["probed", "skipped", "accuracy before", "accuracy after", "reflects"]
    return Table("Fragility", note, header, rows)


def _percent(share: float | None) -> str:
    return _ABSENT if share is None else f"{100 * share:.1f}"


def _difference(change: Summary | None) -> str:
    if change is None:
        return _ABSENT
    low, high = change["interval"]
    return f"{100 * change['difference']:+.1f} [{100 * low:+.1f}, {100 * high:+.1f}]"
