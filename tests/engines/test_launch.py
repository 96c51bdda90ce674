"""`serve --model` on a GPU host, with stand-ins for the `vllm` and `nvidia-smi` commands."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from sherlock_infer import connection
from sherlock_infer.connection import connect
from sherlock_infer.engines.launch import command, process
from sherlock_infer.errors import EngineUnavailable, SetupError
from sherlock_infer.profiles import PROFILE_FILE
from tests.engines.waiting import until
from tests.fakes import ScriptedEngine


class Host:
    def __init__(self, folder):
        self.folder = folder

    def install(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def model(self, name):
        (self.folder / name).mkdir()
        return str(self.folder / name)

    @property
    def starts(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host(tmp_path)
    host.install("vllm", f'exec "{sys.executable}" -m tests.engines.fake_vllm "$@"')
    host.install("nvidia-smi", "echo GPU-a")
    (tmp_path / "log").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("FAKE_VLLM_LOG", str(tmp_path / "log"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(command.sysconfig, "get_path", lambda _: str(tmp_path))
    monkeypatch.setattr(process, "RESTART_SECONDS", 0.05)
    monkeypatch.setattr(connection, "_open_embedded", lambda *_: ScriptedEngine("embedded"))
    return host


async def answer(sherlock):
    return (await sherlock.ask(None, "How many?", mode="direct")).answer


def are_gone(pids):
    running = [each for each in psutil.process_iter(["status"]) if each.pid in pids]
    return all(each.info["status"] == psutil.STATUS_ZOMBIE for each in running)


async def test_vllm_gets_the_flags_and_is_restarted_and_stopped_with_its_workers(host):
    model = host.model("tuned")
    (host.folder / model / PROFILE_FILE).write_text(
        "max_tokens = 77\n[processor]\nmax_pixels = 1000\n"
    )
    async with connect(model=model, serving=True, vllm_args="--seed '1'") as sherlock:
        assert await answer(sherlock) == "42"
        assert sherlock.generator.profile.max_tokens == 77
        line = " ".join(host.starts[0]["argv"])
        assert line.startswith(f"serve {model} {' '.join(command.TUNED_FLAGS)}")
        assert '--mm-processor-kwargs {"max_pixels": 1000}' in line
        assert "--seed 1 --host 127.0.0.1" in line

        os.kill(host.starts[0]["pids"][0], signal.SIGKILL)
        with pytest.raises(EngineUnavailable):
            await answer(sherlock)
        await until(sherlock.generator.engine.healthy)
        assert await answer(sherlock) == "42"
        assert are_gone(host.starts[0]["pids"])
    await until(lambda: are_gone(host.starts[1]["pids"]))


@pytest.mark.parametrize("options", [{"serving": False}, {"engine": "embedded"}, {"device": "cpu"}])
async def test_vllm_is_started_only_to_serve_on_a_gpu(host, options):
    async with connect(model=host.model("any"), **{"serving": True} | options) as sherlock:
        assert await answer(sherlock) == "embedded"
    assert not host.starts


@pytest.mark.parametrize("missing", ["vllm", "nvidia-smi"])
async def test_a_host_without_vllm_or_a_gpu_is_embedded(host, missing):
    host.install("nvidia-smi", "echo GPU-a" if missing == "vllm" else "exit 9")
    (host.folder / "vllm").chmod(0o644 if missing == "vllm" else 0o755)
    async with connect(model=host.model("any"), serving=True) as sherlock:
        assert await answer(sherlock) == "embedded"


async def test_an_architecture_that_vllm_has_dropped_is_embedded(host, caplog):
    async with connect(model=host.model("retired"), serving=True) as sherlock:
        assert await answer(sherlock) == "embedded"
    assert "until v0.10.2" in caplog.text


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("unknown", {"engine": "vllm"}, "cannot run this model.*New"),
        ("huge", {}, "status 1 .*CUDA out of memory"),
        ("any", {"vllm_args": "'open"}, "--vllm-args cannot be read"),
    ],
)
async def test_a_failed_start_names_its_cause(host, model, options, message):
    with pytest.raises(SetupError, match=message):
        async with connect(model=host.model(model), serving=True, **options):
            pass
    await until(lambda: all(are_gone(start["pids"]) for start in host.starts))


async def test_asking_for_vllm_without_it_names_the_extra(host):
    (host.folder / "vllm").unlink()
    with pytest.raises(SetupError, match="`vllm` extra"):
        async with connect(engine="vllm"):
            pass


async def test_two_models_split_the_memory_of_one_gpu(host):
    models = {"model": host.model("first"), "verifier_model": host.model("second")}
    async with connect(**models, serving=True) as sherlock:
        assert sherlock.verifier.engine.info.model == models["verifier_model"]
    for start in host.starts:
        assert start["gpus"] == "0"
        assert "--gpu-memory-utilization 0.45" in " ".join(start["argv"])


@pytest.mark.parametrize(
    ("visible", "device", "expected"),
    [
        (None, "auto", [("0", "1"), ("2",)]),
        ("2,0", "cuda", [("2",), ("0",)]),
        ("2,0", "cuda:1", [("0",), ("0",)]),
        ("", "auto", [(), ()]),
    ],
)
def test_the_verifier_takes_the_last_visible_gpu(host, monkeypatch, visible, device, expected):
    host.install("nvidia-smi", "echo GPU-a; echo GPU-b; echo GPU-c")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [place.gpus for place in command.place_models(device, 2)] == expected


async def test_without_a_gpu_vllm_does_not_speculate(host):
    host.install("nvidia-smi", "exit 9")
    async with connect(model=host.model("any"), engine="vllm"):
        assert "--speculative-config" not in host.starts[0]["argv"]
        assert "--max-model-len" in host.starts[0]["argv"]


async def test_mllama_is_known_by_its_config_and_never_given_to_vllm(host):
    (host.folder / (model := host.model("any")) / "config.json").write_text(
        '{"model_type": "mllama"}'
    )
    async with connect(model=model, serving=True) as sherlock:
        assert await answer(sherlock) == "embedded"
    with pytest.raises(SetupError, match="dropped Mllama"):
        async with connect(model=model, engine="vllm"):
            pass
    assert not host.starts
