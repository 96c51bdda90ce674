"""A GPU makes the update that the CPU does. The embedded engine's tests take a GPU unasked."""

import os
import subprocess
import sys

import pytest
import torch

from tests.tiny_models import ARCHITECTURES, tiny_model
from tests.training.builders import assert_same_update, job, pairs, update
from training.optimise.launch import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TUNINGS = ["tuning.lora_rank=0", "tuning.lora_rank=4"]


def train_apart(made):
    """As torchrun starts it. A process keeps to the device that it first trained on."""
    (file := made.folder / "job.json").write_text(made.model_dump_json())
    alone = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}
    alone |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "NVIDIA_TF32_OVERRIDE": "0"}
    command = [sys.executable, "-m", "training.optimise.launch", file]
    subprocess.run(command, env=os.environ | alone, check=True)


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_float32_steps_equal_the_cpus_and_resume(tmp_path, name, tuning):
    start, changes = tiny_model(name, tmp_path / "base"), [tuning, "machine.save_minutes=0"]
    cpu, gpu = (
        job(start, tmp_path / str(gpus), pairs(tmp_path), f"machine.gpus={gpus}", *changes)
        for gpus in (0, 1)
    )
    train(cpu)
    train_apart(gpu)
    assert_same_update(cpu, gpu)
    gpu.weights.rename(tmp_path / "aside")
    train_apart(gpu)
    assert len(gpu.log.read_text().splitlines()) == len(gpu.steps()) + 1
    assert_same_update(cpu, gpu)


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_bfloat16_starts_at_the_reference_and_learns(tmp_path, name, tuning):
    changes = [tuning, "machine={gpus=1, loader_workers=2}", "tuning.precision=bfloat16"]
    start = tiny_model(name, tmp_path / "base")
    made = job(start, tmp_path / "job", pairs(tmp_path, 2), *changes, "offline.epochs=4")
    train_apart(made)
    first, *_, last = made.steps()
    assert first.means["loss"] == pytest.approx(1.738629, abs=1e-5)
    assert last.means["repair_margin"] > 0
    assert any(change.norm() > 0 for change in update(made).values())
