"""The gateway image's own install and start commands, replayed in clean environments."""

import json
import shutil
import subprocess
import sys

import httpx
import pytest

from tests.docker.compose import DOCKER, instructions
from tests.fakes import plain_picture
from tests.servers import ROOT, backend_in_thread, environment, serving


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """What the image has in /opt/venv."""
    root = tmp_path_factory.mktemp("image")
    allowed = (DOCKER / "Dockerfile.dockerignore").read_text().splitlines()
    for name in (line[1:] for line in allowed if line.startswith("!")):
        target = root / "source" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, target)
    arguments = dict(line.split("=") for line in instructions("gateway-packages", "ARG"))
    for command in instructions("builder", "RUN") + instructions("gateway-packages", "RUN"):
        command = command.replace("/opt/", f"{root}/").replace("python -m", f"{sys.executable} -m")
        subprocess.run(
            command, shell=True, check=True, cwd=root / "source", env=environment(**arguments)
        )
    shutil.rmtree(root / "source")
    return root / "venv"


def test_it_holds_nothing_heavy(image):
    installed = {path.name.split("-")[0] for path in image.glob("lib/*/site-packages/*.dist-info")}
    assert "sherlock_infer" in installed
    assert not installed & {"torch", "transformers", "matplotlib", "pyarrow", "scipy"}


def test_it_serves_a_checkpoint_with_its_own_profile_and_only_for_a_key(image, tmp_path):
    (tmp_path / "sherlock_profile.toml").write_text("[templates]\ndirect = 'Mine: {question}'\n")
    (entrypoint,) = json.loads(instructions("server", "ENTRYPOINT")[0])
    assert json.loads(instructions("server", "CMD")[0]) == ["serve"]
    with backend_in_thread("red") as backend:
        backend.models[0]["root"] = str(tmp_path)
        flags = ("--backend", backend.url, "--verifier-backend", backend.url, "--api-key", "key")
        with serving(*flags, command=image / "bin" / entrypoint, folder=tmp_path) as address:
            url, body = (
                f"{address}/v1/sherlock/verify",
                {"question": "Q", "image": plain_picture().url},
            )
            assert httpx.post(url, json=body).status_code == 401
            reply = httpx.post(url, json=body, headers={"Authorization": "Bearer key"}, timeout=60)
            assert httpx.get(address).is_success
    assert reply.json()["answer"] == "red"
    assert backend.requests[0]["messages"][0]["content"][1]["text"] == "Mine: Q"


def test_it_reads_text_with_no_further_download(image, tmp_path):
    invoice = ROOT / "app/playground/examples/invoice.png"
    models = sorted(image.rglob("*.onnx"))
    with backend_in_thread("$226.70", "$226.20") as backend:
        command = [image / "bin/sherlock-infer", "ask", invoice, "What is due?", "--json"]
        printed = subprocess.check_output([*command, "--backend", backend.url], env=environment())
    assert json.loads(printed)["outcome"] == "corrected"
    assert sorted(image.rglob("*.onnx")) == models


def test_it_will_not_listen_without_a_key(image):
    variables = dict(pair.split("=") for pair in instructions("server", "ENV")[0].split())
    start = subprocess.run(
        [image / "bin/sherlock-infer", "serve"],
        env=environment(SHERLOCK_HOST=variables["SHERLOCK_HOST"]),
        capture_output=True,
        text=True,
    )
    assert start.returncode
    assert "--api-key" in start.stderr
