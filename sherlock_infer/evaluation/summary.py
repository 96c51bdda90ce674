"""The figures of a run, as summary.json holds them. Every accuracy is from 0 to 1."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from sherlock_infer.answers.notation import folded
from sherlock_infer.core.strategy import Options
from sherlock_infer.evaluation import statistics
from sherlock_infer.evaluation.acceptance import Case, cuts, most_accepted
from sherlock_infer.evaluation.arms import BASELINE
from sherlock_infer.evaluation.fragility import load_probes
from sherlock_infer.evaluation.scoring.fields import field_scores, without_indices
from sherlock_infer.evaluation.statistics import Scored
from sherlock_infer.evaluation.store import Outcome, StoredRun

Summary = dict[str, Any]

_CURVE_POINTS = 200


def summarize(run: StoredRun) -> Summary:
    arms = {name: outcomes for name, outcomes in run.outcomes.items() if outcomes}
    judges = {each.judge for outcomes in arms.values() for each in outcomes.values() if each.judge}
    return {
        "format_version": 1,
        "benchmark": run.settings.benchmark,
        "model": run.settings.generator["model"],
        "profile": run.profile.name,
        "judges": sorted(judges),
        "modes": {name: _arm(run, name) for name in arms},
        "fragility": _fragility(run),
    }


def mean_of(summaries: Iterable[Summary]) -> dict[str, Summary]:
    """Each mode's mean over benchmarks. It has none unless every benchmark has a score."""
    runs = [summary["modes"] for summary in summaries]
    shared = [name for name in runs[0] if all(name in modes for modes in runs)]
    return {name: _mean([modes[name] for modes in runs]) for name in shared}


def _arm(run: StoredRun, name: str) -> Summary:
    outcomes, settings = list(run.outcomes[name].values()), run.settings.arms[name]
    traces = [outcome.trace for outcome in outcomes if outcome.trace]
    scored = _scored(outcomes)
    by_category = defaultdict(list)
    for outcome in outcomes:
        by_category[folded(outcome.category)].append(outcome)
    return {
        "n": len(outcomes),
        "accuracy": statistics.accuracy(scored),
        "interval": statistics.accuracy_interval(scored),
        "tallies": statistics.tallies(scored),
        "total_tokens": sum(trace.usage.total_tokens for trace in traces),
        "completion_tokens": sum(trace.usage.completion_tokens for trace in traces),
        "seconds": sum(trace.seconds for trace in traces),
        "attempts": sum(len(trace.attempts) for trace in traces),
        "failed": len(outcomes) - len(traces),
        "first_error": next((outcome.error for outcome in outcomes if outcome.error), None),
        "cut_short": sum(trace.had_fault for trace in traces),
        "unread": sum(outcome.unread and outcome.score is not None for outcome in outcomes),
        "ungraded": len(outcomes) - len(scored),
        "stop_reasons": dict(Counter(trace.stop_reason for trace in traces)),
        "outcomes": _outcomes(outcomes),
        "checkers": _checkers(outcomes),
        "fields": _fields(outcomes),
        "acceptance": _acceptance(
            [(each.trace.confidence if each.trace else None, score == 1) for each, score in scored]
        ),
        "against_direct": None if name == BASELINE else _against(run.outcomes[BASELINE], scored),
        "rounds": _rounds(outcomes, settings.get("rounds", Options().rounds)),
        "categories": {
            each[0].category: {"n": len(each), "accuracy": statistics.accuracy(_scored(each))}
            for _, each in sorted(by_category.items())
            if any(by_category)
        },
        "verifier": _verifier(outcomes) if settings["mode"] != "critique" else None,
    }


def _scored(outcomes: Iterable[Outcome]) -> Scored:
    return [(outcome, outcome.score) for outcome in outcomes if outcome.score is not None]


def _against(baseline: Mapping[str, Outcome], scored: Scored) -> Summary | None:
    direct = {outcome.id: score for outcome, score in _scored(baseline.values())}
    after = [(outcome, score) for outcome, score in scored if outcome.id in direct]
    if not after:
        return None
    before = [(outcome, direct[outcome.id]) for outcome, _ in after]
    interval, p_value = statistics.paired_difference(before, after)
    return {"n": len(after), **_change(before, after), "interval": interval, "p_value": p_value}


def _change(before: Scored, after: Scored) -> Summary:
    steps = [new - old for (_, old), (_, new) in zip(before, after, strict=True)]
    return {
        "difference": (statistics.accuracy(after) or 0) - (statistics.accuracy(before) or 0),
        "fixed": sum(step > 0 for step in steps),
        "broken": sum(step < 0 for step in steps),
    }


def _rounds(outcomes: list[Outcome], rounds: int) -> list[Summary]:
    """What the latest complete attempt scores after each round, whichever one was returned."""
    attempts = [each for outcome in outcomes if outcome.trace for each in outcome.trace.attempts]
    graded = [o for o in outcomes if o.score is not None and None not in o.attempt_scores]
    if not graded or not any(attempt.kind == "correction" for attempt in attempts):
        return []
    by_round = [[(o, _score_after(o, number)) for o in graded] for number in range(rounds + 1)]
    return [
        {"round": number, "accuracy": statistics.accuracy(scored), **_change(by_round[0], scored)}
        for number, scored in enumerate(by_round)
    ]


def _score_after(outcome: Outcome, number: int) -> float:
    scores = [
        score
        for at, (attempt, score) in enumerate(outcome.scored_attempts)
        if not (at and attempt.round) or (attempt.round <= number and attempt.complete)
    ]
    return (scores[-1] or 0.0) if scores else 0.0


def _verifier(outcomes: list[Outcome]) -> Summary | None:
    """Of the attempts that it passed, how many were right; of the right, how many it passed."""
    cases = [
        (attempt.review.verdict, score >= 0.5)
        for outcome in outcomes
        if outcome.trace
        for attempt, score in zip(outcome.trace.attempts, outcome.attempt_scores, strict=True)
        if attempt.review and score is not None
    ]
    if not cases:
        return None
    passed = [is_right for verdict, is_right in cases if verdict == "yes"]
    right = [verdict == "yes" for verdict, is_right in cases if is_right]
    return {
        "n": len(cases),
        "passed": len(passed),
        "unknown": sum(verdict == "unknown" for verdict, _ in cases),
        "precision": fmean(passed) if passed else None,
        "recall": fmean(right) if right else None,
    }


def _outcomes(outcomes: list[Outcome]) -> dict[str, Summary]:
    return _accuracy_by((o.trace.outcome, o.score) for o in outcomes if o.trace)


def _checkers(outcomes: list[Outcome]) -> dict[str, Summary]:
    """How often the attempts with each verdict were right. The verifier has a table of its own."""
    return _accuracy_by(
        (f"{name}: {attempt.verdict(name)}", score)
        for outcome in outcomes
        if outcome.trace
        for attempt, score in zip(outcome.trace.attempts, outcome.attempt_scores, strict=True)
        for name in {finding.checker for finding in attempt.findings} - {"verifier"}
    )


def _fields(outcomes: list[Outcome]) -> Summary | None:
    """Of JSON answers. A row that failed has every field wrong."""
    cases = [
        (pointer, right, ((outcome.trace and outcome.trace.fields) or {}).get(pointer))
        for outcome in outcomes
        for pointer, right in field_scores(
            outcome.trace.answer if outcome.trace else "", outcome.gold
        ).items()
    ]
    if not cases:
        return None
    answered = {
        without_indices(at)
        for o in outcomes
        if o.trace
        for at, field in (o.trace.fields or {}).items()
        if field.value != []
    }
    return {
        "n": len(cases),
        "accuracy": fmean(right for _, right, _ in cases),
        "by_field": _accuracy_by((without_indices(at), right) for at, right, _ in cases),
        "unlabelled": sorted(answered - {without_indices(at) for at, _, _ in cases}),
        "right_with_region": sum(bool(right and each and each.regions) for _, right, each in cases),
        "acceptance": _acceptance(
            [(each.confidence if each else None, right) for _, right, each in cases]
        ),
    }


def _acceptance(cases: list[Case]) -> Summary | None:
    """Errors against the share of answers accepted, the surest first, on these very answers."""
    if not (every := cuts(cases)):
        return None
    step = math.ceil(len(every) / _CURVE_POINTS)
    return {
        "curve": [
            {
                "confidence": c.confidence,
                "accepted": c.accepted / len(cases),
                "errors": c.errors / c.accepted,
            }
            for c in every[::-step][::-1]
        ],
        "accepted_at": {str(at): most_accepted(cases, at) / len(cases) for at in (0.05, 0.1)},
    }


def _accuracy_by(cases: Iterable[tuple[str | None, float | None]]) -> dict[str, Summary]:
    scores = defaultdict(list)
    for name, score in cases:
        if name and score is not None:
            scores[name].append(score)
    return {
        name: {"n": len(each), "accuracy": fmean(each)} for name, each in sorted(scores.items())
    }


def _fragility(run: StoredRun) -> Summary | None:
    direct = run.outcomes[BASELINE]
    probes = [probe for probe in load_probes(run.folder).values() if probe.id in direct]
    made = [probe for probe in probes if probe.score is not None]
    if not probes:
        return None
    return {
        "n": len(made),
        "skipped": len(probes) - len(made),
        "accuracy_before": fmean(direct[p.id].score or 0 for p in made) if made else None,
        "accuracy": fmean(probe.score or 0 for probe in made) if made else None,
        "reflection": fmean(probe.reflects for probe in made) if made else None,
    }


def _mean(arms: list[Summary]) -> Summary:
    totals = {key: sum(arm[key] for arm in arms) for key in ("n", "total_tokens", "seconds")}
    if any(arm["accuracy"] is None for arm in arms):
        return totals | {"accuracy": None, "against_direct": None, "rounds": []}
    changes = [arm["against_direct"] for arm in arms]
    return totals | {
        "accuracy": fmean(arm["accuracy"] for arm in arms),
        "against_direct": _mean_change(changes) if all(changes) else None,
        "rounds": [
            {"round": number, "accuracy": fmean(each["accuracy"] for each in rounds)}
            for number, rounds in enumerate(zip(*(arm["rounds"] for arm in arms), strict=False))
        ],
    }


def _mean_change(changes: list[Summary]) -> Summary:
    """The benchmarks are independent, so their errors add in squares."""
    difference = fmean(change["difference"] for change in changes)
    widths = [high - low for low, high in (change["interval"] for change in changes)]
    half = math.hypot(*widths) / 2 / len(changes)
    return {"difference": difference, "interval": (difference - half, difference + half)}
