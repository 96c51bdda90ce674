"""Builds the wheel, and uses it from an environment that cannot see the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.servers import ROOT, environment, serving

PIP = [sys.executable, "-m", "pip", "--quiet"]
SOURCES = {"sherlock_infer": "sherlock_infer", "app": "sherlock_infer/app"}
NOT_SHIPPED = {"sherlock_infer/app/playground/examples/draw.py"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From a copy, since setuptools reuses whatever an earlier build left in build/."""
    folder = tmp_path_factory.mktemp("wheel")
    left_out = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "*.safetensors")
    shutil.copytree(ROOT, folder / "source", ignore=left_out)
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", folder]
    subprocess.run([*PIP, "wheel", *flags, folder / "source"], check=True)
    shutil.rmtree(folder / "source")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The folder of an environment with the wheel, which borrows only our dependencies."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", wheel], check=True)
    # A folder named in a .pth file has its own .pth files, and so the editable install, ignored.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    return home


def output_of(home, program, *arguments):
    command = [home / "bin" / program, *arguments]
    return subprocess.check_output(command, cwd=home, env=environment(), text=True, timeout=900)


def test_the_wheel_holds_every_source_file_and_nothing_else(wheel):
    expected = {
        f"{installed_as}/{file.relative_to(ROOT / folder)}"
        for folder, installed_as in SOURCES.items()
        for file in (ROOT / folder).rglob("[!.]*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == expected - NOT_SHIPPED, "See [tool.setuptools] in pyproject.toml."
    assert shipped >= {
        "sherlock_infer/py.typed",
        "sherlock_infer/profiles/sherlock.toml",
        "sherlock_infer/app/playground/static/index.html",
    }


def test_the_installed_command_is_the_wheels_and_starts_without_torch(installed):
    code = "import sys, sherlock_infer.app.cli as cli; print(cli.__file__, 'torch' in sys.modules)"
    file, has_torch = output_of(installed, "python", "-c", code).rsplit(maxsplit=1)
    assert Path(file).is_relative_to(installed)
    assert has_torch == "False"


@pytest.mark.model
def test_serve_works_on_the_embedded_default(installed):
    with serving(command=installed / "bin/sherlock-infer", folder=installed) as address:
        assert "Sherlock playground" in httpx.get(address).text
        receipt = httpx.get(f"{address}/playground/examples/receipt.png").content
        reply = httpx.post(
            f"{address}/v1/sherlock/direct",
            data={"question": "What is the total?"},
            files={"image": receipt},
            timeout=600,
        )
    assert "14.75" in reply.json()["answer"]


@pytest.mark.model
def test_the_demos_misreading_is_repaired(installed):
    invoice = next(installed.rglob("invoice.png"))
    printed = output_of(installed, "sherlock-infer", "ask", invoice, "What is the invoice number?")
    assert "RC-86035-B8" in printed.splitlines()[-1]
    assert '"RC-86035-B8" is printed in the image' in printed
