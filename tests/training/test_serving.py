"""The GPU path, with a scripted server in the place of `vllm serve`."""

import json
import sys

import psutil
import pytest

from sherlock_infer.engines.launch import Placement
from sherlock_infer.profiles import PROFILE_FILE, save_profile
from tests.training.builders import short_profile
from training import serving
from training.presets import load_settings

FAKE_VLLM = """#!/usr/bin/env bash
echo "$$ $CUDA_VISIBLE_DEVICES $*" >> "$2/started"
exec {python} -m tests.fake_backend --model "$2" --port "${{@: -1}}" --reply fine
"""


@pytest.mark.parametrize("model_type", ["qwen3_vl", "mllama"])
async def test_a_replica_runs_on_each_gpu_and_none_outlives_its_stage(
    tmp_path, monkeypatch, model_type
):
    (vllm := tmp_path / "vllm").write_text(FAKE_VLLM.format(python=sys.executable))
    vllm.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    save_profile(short_profile(), tmp_path / PROFILE_FILE)
    monkeypatch.setattr(serving, "place_models", lambda *_: [Placement(("4", "5", "6"))])
    settings = load_settings("qwen", ["machine.gpus=2", f"machine.vllm_command={vllm}"])
    command = serving.install_vllm(settings.machine, tmp_path)
    async with serving.serve(tmp_path, settings, command) as sherlock:
        assert (await sherlock.ask(None, "Well?", mode="direct")).answer == "fine"
        assert sherlock.generator.profile.sections
    started = [line.split() for line in (tmp_path / "started").read_text().splitlines()]
    assert sorted(words[1] for words in started) == ["4", "5"]
    assert ("--speculative-config" in started[0]) == (model_type != "mllama")
    assert (serving.PLUGIN_FLAGS[1] in started[0]) == (model_type == "mllama")
    assert not any(psutil.pid_exists(int(words[0])) for words in started)
