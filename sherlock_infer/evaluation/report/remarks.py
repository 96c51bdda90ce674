"""What the figures say, and what limits them, in sentences."""

from sherlock_infer.evaluation.arms import BASELINE
from sherlock_infer.evaluation.report.tables import best_mode, per_question
from sherlock_infer.evaluation.summary import Summary


def findings(summary: Summary) -> list[str]:
    direct, lines = per_question(summary["modes"][BASELINE], "seconds"), []
    if best := best_mode(summary["modes"]):
        accuracy = summary["modes"][best]["accuracy"]
        is_tied = sum(arm["accuracy"] == accuracy for arm in summary["modes"].values()) > 1
        tie = ", and uses the fewest tokens of those that tie" if is_tied else ""
        lines.append(f"{best} has the best accuracy here, {100 * accuracy:.1f}%{tie}.")
    for name, arm in summary["modes"].items():
        if arm["cut_short"]:
            lines.append(
                f"{name} is not fully measured: {arm['cut_short']} of {arm['n']} failed midway."
            )
        elif change := arm["against_direct"]:
            if change["p_value"] < 0.05:
                verdict = "beats direct" if change["difference"] > 0 else "is worse than direct"
            else:
                verdict = "cannot be told apart from direct"
            cost = f", at {per_question(arm, 'seconds') / direct:.1f}x the time" if direct else ""
            points = f"{100 * change['difference']:+.1f} points, p = {change['p_value']:.2g}"
            lines.append(f"{name} {verdict} ({points}){cost}.")
    if summary["benchmark"] == "MME":
        for name, arm in summary["modes"].items():
            tallies = arm["tallies"].values()
            lines.append(f"{name} scores {100 * sum(tallies):.0f} of {100 * len(tallies)} points.")
    return lines


def cautions(summary: Summary) -> list[str]:
    """Of one run, or of each run in a comparison."""
    if "runs" in summary:
        return [
            f"{name}: {line}" for name, run in summary["runs"].items() for line in cautions(run)
        ]
    advice = (
        "The judge gave no usable grade."
        if summary["judges"]
        else "These need a working judge model."
    )
    lines = []
    if counts := _counts(summary, "failed"):
        error = next(arm["first_error"] for arm in summary["modes"].values() if arm["failed"])
        lines.append(f"Failed, and tried again on a rerun: {counts}. The first error: {error}")
    if counts := _counts(summary, "cut_short"):
        lines.append(f"A correction or a check failed, and is tried again on a rerun: {counts}.")
    by_field = [arm["fields"] for arm in summary["modes"].values() if arm.get("fields")]
    if unlabelled := sorted({at for fields in by_field for at in fields["unlabelled"]}):
        lines.append(f"These fields have no labels, and are not scored: {', '.join(unlabelled)}.")
    if counts := _counts(summary, "unread"):
        lines.append(f"No answer could be read, counted as wrong: {counts}. {advice}")
    if counts := _counts(summary, "ungraded"):
        lines.append(f"Not graded, and left out of the accuracy: {counts}. {advice}")
    return lines


def _counts(summary: Summary, key: str) -> str:
    return ", ".join(f"{arm[key]} in {name}" for name, arm in summary["modes"].items() if arm[key])
