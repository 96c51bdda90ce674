"""All that can be checked of the compose files without a Docker engine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.engines.launch import Placement, serve_arguments
from sherlock_infer.engines.launch.command import TUNED_FLAGS
from sherlock_infer.profiles import find_profile, load_profile
from tests.docker.compose import (
    DOCKER,
    VARIANTS,
    compose_config,
    engines,
    image,
    instructions,
    services,
)
from training.serving import PLUGIN_FLAGS

SERVING = [variant for variant in VARIANTS if variant != "training"]


def gpu(service):
    (device,) = service["deploy"]["resources"]["reservations"]["devices"]
    return "".join(device["device_ids"])


@pytest.mark.parametrize("variant", SERVING)
def test_only_a_locked_down_gateway_is_published(variant):
    assert [name for name, each in services(variant).items() if "ports" in each] == ["gateway"]
    gateway = services(variant)["gateway"]
    assert (gateway["read_only"], gateway["cap_drop"]) == (True, ["ALL"])
    assert instructions("server", "USER") == ["10001"]
    assert int(gateway["stop_grace_period"].removesuffix("s")) > ServerSettings().drain_seconds + 2


@pytest.mark.parametrize("variant", SERVING)
def test_every_server_restarts_and_has_a_health_check(variant):
    for service in services(variant).values():
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["start_period"].startswith("3h")


@pytest.mark.parametrize("file", ["compose.yaml", "compose.cpu.yaml"])
def test_nothing_starts_without_a_key(file):
    refusal = compose_config([file], {"SHERLOCK_API_KEY": ""})
    assert refusal.returncode
    assert "SHERLOCK_API_KEY" in refusal.stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_build_names_a_stage(variant):
    for service in services(variant).values():
        if "build" in service:
            assert instructions(service["build"]["target"], "COPY")


def test_the_default_is_the_released_weights_on_the_vllm_that_runs_them():
    generator, verifier = (services("released")[name] for name in ("generator", "verifier"))
    assert image(generator).endswith(":v0.10.2")
    assert find_profile(generator["command"][1]).name == "sherlock"
    assert find_profile(verifier["command"][0]).name == "mm-verify"


@pytest.mark.parametrize("variant", ["released", "released replicas"])
def test_no_mllama_starts_without_the_plugin(variant):
    for name, engine in engines(variant).items():
        if name != "verifier":
            assert " ".join(PLUGIN_FLAGS) in " ".join(engine["command"])
            assert instructions(engine["build"]["target"], "COPY") == ["docker/vllm-plugin /plugin"]
    assert "!docker/vllm-plugin" in (DOCKER / "Dockerfile.dockerignore").read_text().split()


def test_current_vllm_has_the_launchers_flags():
    assert tuple(services("current")["generator"]["command"][1:]) == TUNED_FLAGS


def test_the_gateway_sees_a_checkpoint_where_the_generator_does():
    for name in ("gateway", "generator"):
        mounts = {each["target"]: each for each in services("checkpoint")[name]["volumes"]}
        assert (mounts["/runs"]["source"], mounts["/runs"]["read_only"]) == ("/r", True)


@pytest.mark.parametrize("variant", ["released replicas", "current replicas"])
def test_seven_equal_replicas_and_the_verifier_fill_eight_gpus(variant):
    assert sorted(map(gpu, engines(variant).values())) == list("01234567")
    replicas = {name: each for name, each in engines(variant).items() if name != "verifier"}
    assert len({(image(each), *each["command"]) for each in replicas.values()}) == 1
    backends = services(variant)["gateway"]["environment"]["SHERLOCK_BACKEND"].split(",")
    assert sorted(backends) == sorted(f"http://{name}:8000/v1" for name in replicas)


@pytest.mark.skipif(not shutil.which("hadolint"), reason="hadolint is not installed")
def test_hadolint():
    lint = subprocess.run(["hadolint", DOCKER / "Dockerfile"], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")


@pytest.mark.parametrize("version", ["0.36.0", "0.10.2"])
def test_vllm_accepts_its_command_lines(version):
    variable = f"SHERLOCK_TEST_VLLM_{version.replace('.', '_')}_PYTHON"
    if not (python := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name a Python that has that vLLM")
    everywhere = [each for variant in SERVING for each in engines(variant).values()]
    lines = {tuple(each["command"]) for each in everywhere if image(each).endswith(f":v{version}")}
    if version != "0.10.2":
        shared = Placement(("0",), shared=True)
        lines.add(("model", *serve_arguments(load_profile("smolvlm"), shared, "auto", "")))
    script = Path(__file__).with_name("parse_with_vllm.py")
    parsed = subprocess.run(
        [python, script, json.dumps(list(lines))],
        env=os.environ | {"VLLM_TARGET_DEVICE": "cpu"},
        capture_output=True,
        text=True,
    )
    assert parsed.stdout.endswith(f"vLLM {version} accepted {len(lines)}\n"), parsed.stderr
