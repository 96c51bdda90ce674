import json
import math

import pytest
import torch

from sherlock_infer.core.question import Question
from tests.shared import DATA, needs_data
from tests.training.builders import short_profile
from training.data.examples import Pair
from training.optimise.losses import WEIGHTS, beta_scale, preference_loss
from training.optimise.rows import preference_rows
from training.settings import Loss

POLICY = torch.tensor([-5.0, -9, -4, -11, -3, -8, -7, -6, -20, -25])
REFERENCE = torch.full((10,), -8.0)


def row_names():
    """The vectors' name for each row, read off the rows that training really builds."""
    pieces = ("chosen_prefix", "chosen_suffix", "rejected_prefix", "rejected_suffix")
    pair = Pair(cut=2, noise=0, **{piece: piece + " " for piece in pieces})
    for prompt, prefix, suffix in preference_rows(short_profile(), Question("?"), pair):
        draft, given, scored = (text.partition("_")[0] for text in (prompt.guess, prefix, suffix))
        yield f"ctx_{draft}|prefix_{given}|suffix_{scored}" if draft else f"direct|full_{scored}"


@needs_data
@pytest.mark.parametrize("weights", WEIGHTS)
def test_loss_and_gradients_match_the_reference_vectors(weights):
    vectors, names = json.loads((DATA / "loss_vectors.json").read_bytes()), list(row_names())
    losses = {}
    for case in vectors["loss_cases"]:
        policy, reference = (
            torch.tensor([case[side][name] for name in names], dtype=torch.float64)
            for side in ("policy_logp", "reference_logp")
        )
        policy.requires_grad_()
        terms = preference_loss(policy, reference, case["i"], case["eps"], Loss(weights=weights))
        terms["loss"].backward()
        expected = case["expected"][weights]
        found = [terms[name].item() for name in ("loss", "sc_loss", "dpo_loss")]
        wanted = [expected[name] for name in ("loss_total", "loss_sc", "loss_dpo")]
        assert found == pytest.approx(wanted, abs=1e-9), case["name"]
        gradients = dict(zip(names, policy.grad.tolist(), strict=True))
        assert gradients == pytest.approx(expected["d_total_d_policy_logp"], abs=1e-9)
        losses[case["name"]] = found[0]
    batch = [losses[name] for name in vectors["batch_case"]["members"]]
    expected = vectors["batch_case"]["expected_loss"][weights]
    assert sum(batch) / len(batch) == pytest.approx(expected, abs=1e-9)
    for row in vectors["dynamic_beta_table"]:
        assert beta_scale(row["i"], row["eps"]) == pytest.approx(row["w"], abs=1e-12)


@pytest.mark.parametrize(
    ("weights", "at_start"), [("released_code", 1.738629), ("paper_text", 2.173287)]
)
def test_a_policy_equal_to_its_reference_has_the_known_loss(weights, at_start):
    terms = preference_loss(POLICY, POLICY, 3, 0.4, Loss(weights=weights))
    assert terms["loss"].item() == pytest.approx(at_start, abs=1e-6)


def test_the_two_ablated_losses_add_up_to_the_whole():
    both, dpo, sc = (
        preference_loss(POLICY, REFERENCE, 4, 0.5, Loss(terms=terms))["loss"].item()
        for terms in ("both", "dpo", "sc")
    )
    assert dpo == pytest.approx(0.2 * math.log1p(math.exp(-0.1 / 1.5 * 5)))
    assert dpo + sc == pytest.approx(both)


def test_a_static_beta_ignores_cut_and_noise():
    def loss(cut, noise, dynamic):
        return preference_loss(POLICY, REFERENCE, cut, noise, Loss(dynamic_beta=dynamic))["loss"]

    assert loss(4, 0.9, False) == loss(1, 0, True) != loss(4, 0.9, True)
