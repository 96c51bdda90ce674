"""The deployment's files, read as Docker would read them."""

import functools
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.servers import ROOT

DOCKER = ROOT / "docker"
CURRENT = {"GENERATOR_VLLM": "current"}
REPLICAS = ("compose.yaml", "compose.replicas.yaml")
VARIANTS = {
    "released": (("compose.yaml",), {}),
    "current": (("compose.yaml",), CURRENT),
    "checkpoint": (("compose.yaml",), CURRENT | {"RUNS": "/r", "GENERATOR_MODEL": "/runs/q/iter2"}),
    "one GPU": (
        ("compose.yaml",),
        {
            "VERIFIER_GPU": "0",
            "GENERATOR_ARGS": "--gpu-memory-utilization 0.62",
            "VERIFIER_ARGS": "--gpu-memory-utilization 0.33",
        },
    ),
    "released replicas": (REPLICAS, {}),
    "current replicas": (REPLICAS, CURRENT),
    "cpu": (("compose.cpu.yaml",), {}),
    "training": (("compose.training.yaml",), {}),
}


def compose_config(files, variables):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or _run([*command, "version"], {}).returncode:
        pytest.skip("Docker Compose is not installed")
    named = [argument for file in files for argument in ("--file", file)]
    return _run([*command, "--env-file", os.devnull, *named, "config", "--format=json"], variables)


@functools.cache
def services(variant):
    files, variables = VARIANTS[variant]
    config = compose_config(files, {"SHERLOCK_API_KEY": "key"} | variables)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


def engines(variant):
    return {name: each for name, each in services(variant).items() if "vllm" in image(each)}


def image(service):
    """The one that it runs, or that its own is built on."""
    if "build" not in service:
        return service["image"]
    stage = rf"^FROM (\S+) AS {service['build']['target']}$"
    return re.search(stage, (DOCKER / "Dockerfile").read_text(), re.MULTILINE)[1]


def instructions(stage, keyword):
    """The arguments of each such instruction in one stage of the Dockerfile."""
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
    body = re.search(rf"^FROM \S+ AS {stage}$(.*?)(?=^FROM|\Z)", text, re.MULTILINE | re.DOTALL)[1]
    return re.findall(rf"^{keyword} (.*)$", body, re.MULTILINE)


def _run(command, variables):
    environment = {name: os.environ[name] for name in ("PATH", "HOME")} | variables
    return subprocess.run(command, cwd=DOCKER, env=environment, capture_output=True, text=True)
