import pytest
import torch

from sherlock_infer.engines.embedded.loading import download, load_model
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import load_profile
from sherlock_infer.storage.journal import read_journal
from tests.tiny_models import ARCHITECTURES
from tests.training.builders import BAD, GOOD, assert_same_update, example, job, pairs, update
from training.data.examples import Dropped
from training.optimise.launch import train
from training.optimise.scoring import Scorer
from training.optimise.trainer import Trainer

LORA = "tuning.lora_rank=4"


@pytest.mark.parametrize("tuning", [LORA, "tuning.precision=bfloat16"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_preference_stage_moves_only_the_language_model(tiny, tmp_path, name, tuning):
    made = job(tiny(name), tmp_path / "job", pairs(tmp_path, 2), tuning, "offline.epochs=2")
    train(made)
    first, second = made.steps()
    assert first.means["loss"] == pytest.approx(1.738629, abs=1e-5)
    assert second.means["loss"] < first.means["loss"] and second.means["repair_margin"] > 0
    changed = [weight for weight, change in update(made).items() if change.norm() > 0.0]
    if tuning == LORA:
        frozen = ("vis", "connector", "projector")
        assert changed and not any(word in weight for weight in changed for word in frozen)
    weights = Trainer(made).model.named_parameters()
    assert not any(weight.requires_grad for name, weight in weights if "vis" in name)


def test_the_merged_checkpoint_scores_as_the_trained_adapter_did(tiny, tmp_path):
    made = job(tiny("qwen3_vl"), tmp_path / "job", pairs(tmp_path, 2), LORA, "offline.lr=1e-2")
    trainer = Trainer(made)
    trainer.run()
    encoded = trainer.encode(pairs(tmp_path, 1)[0])
    merged = Scorer(load_model(str(made.weights), "cpu"), torch.float32, 0)(encoded)
    torch.testing.assert_close(merged, trainer.score(encoded), rtol=1e-5, atol=1e-3)
    assert (merged - torch.tensor(trainer.reference["0"])).abs().max() > 1


@pytest.mark.parametrize("saved_as", ["float32", "bfloat16"])
def test_the_weights_that_bfloat16_serves_are_those_that_were_trained(tiny, tmp_path, saved_as):
    """At a rate so low that rounding changes much of the update."""
    changes = [LORA, "tuning.precision=bfloat16", f"tuning.saved_as={saved_as}", "offline.lr=2e-4"]
    made = job(tiny("smolvlm"), tmp_path / "job", pairs(tmp_path, 4), *changes)
    trainer = Trainer(made)
    trainer.run()
    encoded = trainer.encode(pairs(tmp_path, 1)[0])
    served = Scorer(load_model(str(made.weights), "cpu", "bfloat16"), torch.bfloat16, 0)(encoded)
    assert served.tolist() == trainer.score(encoded).tolist() != trainer.reference["0"]


def test_stages_share_the_encoded_images(tiny, tmp_path):
    first, second = (job(tiny("smolvlm"), tmp_path / x, pairs(tmp_path, 2)) for x in "ab")
    train(first)
    trainer = Trainer(second)
    trainer.model.base_model.vision_model.forward = None
    trainer.run()
    torch.testing.assert_close(update(first), update(second), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "stage", "tuning"), [("mllama", "offline", []), ("qwen3_vl", "sft", [LORA])]
)
def test_two_sharded_processes_make_the_update_that_one_does(tiny, tmp_path, name, stage, tuning):
    """Batches of three and two, so that one process sometimes has nothing of its own to do."""
    drafts = [example(tmp_path, n, draft=BAD, response=GOOD * (n + 1)) for n in range(5)]
    examples = pairs(tmp_path) if stage == "offline" else drafts
    changes = [
        *tuning,
        "offline.batch=3",
        "sft={lr=1e-4, batch=6, epochs=1}",
        "machine.save_minutes=0",
    ]
    one, two = (
        job(
            tiny(name),
            tmp_path / str(n),
            examples,
            f"machine.cpu_processes={n}",
            *changes,
            stage=stage,
        )
        for n in (1, 2)
    )
    train(one)
    train(two)
    assert_same_update(one, two)
    # The two left a snapshot of their first step, which one process takes up.
    two.weights.rename(tmp_path / "aside")
    train(two.model_copy(update={"settings": one.settings}))
    assert len(two.log.read_text().splitlines()) == 3
    assert_same_update(one, two)


@pytest.mark.parametrize("tuning", [[], [LORA]])
def test_an_interrupted_stage_ends_with_the_same_weights(tiny, tmp_path, tuning, monkeypatch):
    whole, broken = (
        job(tiny("smolvlm"), tmp_path / name, pairs(tmp_path), "machine.save_minutes=0", *tuning)
        for name in ("whole", "broken")
    )
    train(whole)
    taken, step = [], Trainer.step

    def fail_once(self, number, *rest):
        taken.append(number)
        if taken == [1, 2]:
            raise KeyboardInterrupt
        return step(self, number, *rest)

    monkeypatch.setattr(Trainer, "step", fail_once)
    with pytest.raises(KeyboardInterrupt):
        train(broken)
    train(broken)
    assert taken == [1, 2, 2, 3]
    torch.testing.assert_close(update(broken), update(whole), rtol=0, atol=0)


def test_rows_over_the_limit_are_dropped_whole_and_named(tiny, tmp_path):
    examples = [example(tmp_path, 0), example(tmp_path, 1, response=GOOD * 3)]
    made = job(tiny("smolvlm"), tmp_path / "a", examples, "tuning.max_length=300", stage="r0")
    train(made)
    assert [each.id for each in read_journal(made.dropped, Dropped)] == ["1"]
    assert len(made.steps()) == made.settings.r0.epochs
    with pytest.raises(InputError, match="every example is over"):
        train(job(tiny("smolvlm"), tmp_path / "b", examples, "tuning.max_length=9", stage="r0"))


def test_the_rate_warms_up_and_then_decays(tiny, tmp_path):
    schedule = "r0={lr=1e-3, epochs=6, warmup=0.3}"
    train(made := job(tiny("smolvlm"), tmp_path / "a", [example(tmp_path)], schedule, stage="r0"))
    rates = [1000 * step.lr for step in made.steps()]
    assert rates == pytest.approx([0.5, 1, 1, 0.8536, 0.5, 0.1464], abs=1e-4)


@pytest.mark.model
def test_a_real_models_first_step_has_the_policy_equals_reference_loss(tmp_path):
    start = download("HuggingFaceTB/SmolVLM-256M-Instruct")
    made = job(start, tmp_path / "job", examples := pairs(tmp_path, 1), LORA)
    one_tile = load_profile("tests/one_tile.toml").processor
    profile = made.profile.model_copy(update={"processor": one_tile})
    trainer = Trainer(made.model_copy(update={"profile": profile}))
    trainer.score_reference(examples)
    step = trainer.step(1, examples, 1e-5)
    assert step.means["loss"] == pytest.approx(1.738629, abs=1e-5) and step.grad_norm > 0
