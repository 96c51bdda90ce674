"""`sherlock-infer calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sherlock_infer.profiles import Policy, save_profile

if TYPE_CHECKING:
    from sherlock_infer.evaluation.calibration import Calibration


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
    max_error: Annotated[
        float | None,
        typer.Option(
            envvar="SHERLOCK_MAX_ERROR",
            help="Mark unsure results for review, so that at most this share of the rest is wrong.",
        ),
    ] = None,
) -> None:
    """Fit `auto`'s policy and the confidence model from an evaluation, and write a profile."""
    from rich.console import Console

    from sherlock_infer.evaluation import calibration, load_run

    with Console(stderr=True).status("Replaying policies"):
        result = calibration.calibrate([load_run(each) for each in folders], budget, max_error)
    out = out or folders[0] / "calibrated.toml"
    save_profile(result.profile, out)
    if result.fitted and result.cross_validated:
        print(f"Policy: {_in_words(result.policy)}\n")
        print(f"{f'{result.questions} questions':<32}accuracy   time")
        print(f"{'direct':<32}{result.direct_accuracy:8.1%}  1.00x")
        estimates = {
            "this policy, as fitted": result.fitted,
            "the search, cross-validated": result.cross_validated,
        }
        for name, estimate in estimates.items():
            print(f"{name:<32}{estimate.accuracy:8.1%}  {estimate.cost:.2f}x")
    else:
        print(f"{result.questions} JSON answers. The policy stays as it was evaluated.")
    if fit := result.confidence:
        print(
            f"\nConfidence: Brier score {fit.brier:.3f} (a constant's is {fit.constant_brier:.3f})."
        )
    else:
        print("\nConfidence: not fitted, because the engine gave no log-probabilities.")
    if result.review:
        print(f"Review: {_review_in_words(result)}")
    print(f"Wrote {out}. Use it with --profile.")


def _review_in_words(result: "Calibration") -> str:
    assert result.review
    review, wanted = result.review, f"{100 * result.review.max_error:g}%"
    if cut := review.cut:
        return (
            f"in `{result.mode}`, accept a confidence of {cut.confidence:.3f} or more. That was "
            f"{cut.accepted} of {result.questions} answers, with {cut.errors} wrong. On new data "
            f"of this kind at most {cut.most_errors:.1%} of them are wrong, with 95% certainty."
        )
    cause = (
        "there is no confidence to go by"
        if result.confidence is None
        else f"there is too little data to show that errors stay under {wanted}. That takes "
        f"{review.needed} accepted answers if none is wrong, and more if some are. This run has "
        f"{result.questions} answers, {review.right} of them right"
    )
    return f"{cause}. With this profile every result is marked for review."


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
