"""The trajectory-level preference loss. docs/training.md has the formulas."""

from dataclasses import dataclass

import torch
from torch.nn.functional import softplus

from training.data.perturbation import CUTS
from training.settings import Loss


@dataclass(frozen=True)
class Weights:
    sc_beta: float
    dpo_beta: float
    dpo_beta_is_dynamic: bool
    sc: float
    dpo: float


WEIGHTS = {
    "released_code": Weights(0.025, 0.1, dpo_beta_is_dynamic=True, sc=0.8, dpo=0.2),
    "paper_text": Weights(0.25, 0.1, dpo_beta_is_dynamic=False, sc=1.0, dpo=0.25),
}


def beta_scale(cut: int, noise: float) -> float:
    """Larger for an earlier cut and for more noise, which make the two responses differ more."""
    return float(1 / (0.5 + (cut / CUTS) ** (0.5 + noise / 2)))


def preference_loss(
    policy: torch.Tensor, reference: torch.Tensor, cut: int, noise: float, settings: Loss
) -> dict[str, torch.Tensor]:
    """One pair's `loss` and what is logged beside it, from the ten sums of `preference_rows`."""
    weights = WEIGHTS[settings.weights]
    scale = beta_scale(cut, noise) if settings.dynamic_beta else 1.0
    ratios = policy - reference
    # By draft (rejected, chosen), by prefix and by suffix (chosen, rejected).
    r = ratios[:8].view(2, 2, 2)
    v = r[:, 0, 0] - r[:, 1, 1]
    u = r[:, 1, 0] - r[:, 0, 1]
    sc = (1 - weights.sc_beta * scale * (v + u)).square().sum()
    direct_margin = ratios[8] - ratios[9]
    dpo_beta = weights.dpo_beta * (scale if weights.dpo_beta_is_dynamic else 1.0)
    dpo = softplus(-dpo_beta * direct_margin)
    sc_weight = 0.0 if settings.terms == "dpo" else weights.sc
    dpo_weight = 0.0 if settings.terms == "sc" else weights.dpo
    repair_margin, keep_margin = (v + u) / 2
    return {
        "loss": sc_weight * sc + dpo_weight * dpo,
        "sc_loss": sc,
        "dpo_loss": dpo,
        "repair_margin": repair_margin,
        "keep_margin": keep_margin,
        "direct_margin": direct_margin,
        # Nothing in the loss holds this up.
        "chosen_logprob": policy[8],
    }
