"""`sherlock-infer calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from sherlock_infer.profiles import Policy, save_profile


def calibrate(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="The output of `eval`. Several are fitted together."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            envvar="SHERLOCK_CALIBRATED_PROFILE",
            help="The profile to write.",
            show_default="DIR/calibrated.toml",
        ),
    ] = None,
    budget: Annotated[
        float,
        typer.Option(
            envvar="SHERLOCK_BUDGET", min=1, help="Most time for `auto`, as a multiple of direct's."
        ),
    ] = 2.0,
) -> None:
    """Fit `auto`'s policy and the confidence model from an evaluation, and write a profile."""
    from rich.console import Console

    from sherlock_infer.evaluation import calibration, load_run

    with Console(stderr=True).status("Replaying policies"):
        result = calibration.calibrate([load_run(each) for each in folders], budget)
    out = out or folders[0] / "calibrated.toml"
    save_profile(result.profile, out)
    print(f"Policy: {_in_words(result.policy)}\n")
    print(f"{f'{result.questions} questions':<32}accuracy   time")
    print(f"{'direct':<32}{result.direct_accuracy:8.1%}  1.00x")
    estimates = {
        "this policy, as fitted": result.fitted,
        "the search, cross-validated": result.cross_validated,
    }
    for name, estimate in estimates.items():
        print(f"{name:<32}{estimate.accuracy:8.1%}  {estimate.cost:.2f}x")
    if fit := result.confidence:
        print(
            f"\nConfidence: Brier score {fit.brier:.3f} (a constant's is {fit.constant_brier:.3f})."
        )
    else:
        print("\nConfidence: not fitted, because the engine gave no log-probabilities.")
    print(f"Wrote {out}. Use it with --profile.")


def _in_words(policy: Policy) -> str:
    rounds = (
        f"up to {policy.rounds} rounds (early stop {policy.early_stop}, select {policy.select})"
    )
    if policy.then == "direct" and policy.select is None:
        said = ["answer at once. On unseen questions, nothing else was worth its time."]
    else:
        action = {
            "direct": f"correct what a checker objects to, for {rounds}.",
            "correct": f"correct for {rounds}.",
            "verify": f"verify and correct for {rounds}.",
            "vote": f"vote among {policy.samples} attempts.",
        }[policy.then]
        gate = f"unless the answer's probability is {policy.sure_at} or more, "
        said = [gate + action if policy.sure_at < 1 else action]
    if policy.recheck_below:
        said.append(f"Ask again if a printed answer's probability is under {policy.recheck_below}.")
    if policy.skip:
        said.append(f"Skip these checkers: {', '.join(policy.skip)}.")
    return " ".join(said)
