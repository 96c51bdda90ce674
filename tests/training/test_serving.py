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
echo "$$ $CUDA_VISIBLE_DEVICES $*" >> "$(dirname "$0")/started"
exec {python} -m tests.fake_backend --model "$2" --port "${{@: -1}}" --reply fine
"""
JUDGE = "Qwen/Qwen2.5-7B-Instruct"


@pytest.mark.parametrize(
    ("model_type", "gpus", "judged", "replicas", "judges"),
    [
        ("qwen3_vl", 2, False, ["4", "5"], []),
        ("mllama", 2, True, ["4"], ["5"]),
        ("qwen3_vl", 1, True, ["4"], ["4"]),
    ],
)
async def test_a_server_runs_on_each_gpu_and_none_outlives_its_stage(
    tmp_path, monkeypatch, model_type, gpus, judged, replicas, judges
):
    (vllm := tmp_path / "vllm").write_text(FAKE_VLLM.format(python=sys.executable))
    vllm.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    save_profile(short_profile(), tmp_path / PROFILE_FILE)
    monkeypatch.setattr(serving, "place_models", lambda *_: [Placement(("4", "5", "6"))])
    settings = load_settings("qwen", [f"machine.gpus={gpus}", f"machine.vllm_command={vllm}"])
    models = serving.Models(settings, serving.install_vllm(settings.machine, tmp_path), tmp_path)
    async with models.serve(tmp_path, tmp_path / PROFILE_FILE, judged=judged) as (sherlock, judge):
        assert (await sherlock.ask(None, "Well?", mode="direct")).answer == "fine"
        assert sherlock.generator.profile.sections
        assert (judge and judge.engine.info.model) == (JUDGE if judged else None)
    started = [line.split() for line in (tmp_path / "started").read_text().splitlines()]
    assert sorted(words[1] for words in started if JUDGE not in words) == replicas
    assert [words[1] for words in started if JUDGE in words] == judges
    assert all(("--gpu-memory-utilization" in words) == (gpus == 1) for words in started)
    assert "--dtype bfloat16" in " ".join(replica := started[-1])
    assert ("--speculative-config" in replica) == (model_type != "mllama")
    assert (serving.PLUGIN_FLAGS[1] in replica) == (model_type == "mllama")
    assert not any(psutil.pid_exists(int(words[0])) for words in started)
