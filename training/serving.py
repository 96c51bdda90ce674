"""Serves a checkpoint while data is generated or evaluated: vLLM on GPUs, else in this process."""

import asyncio
import os
import secrets
import shutil
import subprocess
import sys
import tomllib
from collections.abc import AsyncIterator
from configparser import ConfigParser
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sherlock_infer import EngineOptions, Sherlock, connect
from sherlock_infer.engines.launch import (
    Placement,
    model_type,
    place_models,
    serve_arguments,
    supervised,
)
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import PROFILE_FILE, load_profile
from training.progress import say
from training.settings import Machine, Settings

MLLAMA_VLLM = "0.10.2"
# That version has no speculation for Mllama, and runs out of memory on a larger batch.
_MLLAMA_FLAGS = ("--max-num-seqs", "16", "--max-model-len", "8192", "--enforce-eager")
PLUGIN_FLAGS = ("--middleware", "sherlock_mllama.announce.Repaired")
"""With these, vLLM does not start unless the plugin that repairs Mllama has loaded."""
_PLUGIN = Path(__file__).parents[1] / "docker/vllm-plugin"


@asynccontextmanager
async def serve(checkpoint: Path, settings: Settings, vllm: str | None) -> AsyncIterator[Sherlock]:
    """`vllm` is the command from `install_vllm`. One replica runs on each GPU."""
    async with AsyncExitStack() as stack:
        backends, key = [], secrets.token_hex()
        if vllm:
            gpus = place_models("auto", 1)[0].gpus[: settings.machine.gpus] or ("",)
            # vLLM runs its environment's build tools by name.
            path = f"{Path(vllm).parent}{os.pathsep}{os.environ['PATH']}"
            shared = {"PATH": path, "VLLM_API_KEY": key, "VLLM_NO_USAGE_STATS": "1"}
            command = [vllm, "serve", str(checkpoint)]
            if model_type(str(checkpoint)) == "mllama":
                command += [*_MLLAMA_FLAGS, *PLUGIN_FLAGS]
                folder = Path(stack.enter_context(TemporaryDirectory()))
                paths = [str(install_plugin(folder)), os.environ.get("PYTHONPATH", "")]
                shared["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
            else:
                profile = load_profile(checkpoint / PROFILE_FILE)
                command += serve_arguments(
                    profile, Placement(tuple(filter(None, gpus))), "auto", ""
                )
            servers = [supervised(command, shared | {"CUDA_VISIBLE_DEVICES": gpu}) for gpu in gpus]
            # If one fails to start, the others still finish starting, so that they get stopped.
            started = await asyncio.gather(
                *map(stack.enter_async_context, servers), return_exceptions=True
            )
            for server in started:
                if isinstance(server, BaseException):
                    raise server
                backends.append(server)
        options = EngineOptions(
            model=str(checkpoint),
            profile=str(checkpoint / PROFILE_FILE),
            backend=backends,
            backend_api_key=key,
            device="cpu",
            dtype=settings.tuning.precision,
        )
        yield await stack.enter_async_context(connect(options))


@asynccontextmanager
async def open_judge(settings: Settings) -> AsyncIterator[Model | None]:
    if not settings.pairs.judge_backend:
        yield None
        return
    async with connect(backend=[settings.pairs.judge_backend]) as judge:
        yield judge.generator


def install_plugin(folder: Path) -> Path:
    """Lays it out for PYTHONPATH, which needs no network and leaves a user's own vLLM as it is."""
    project = tomllib.loads((_PLUGIN / "pyproject.toml").read_text())["project"]
    shutil.copytree(_PLUGIN / "sherlock_mllama", folder / "sherlock_mllama")
    (record := folder / f"sherlock_mllama-{project['version']}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    entry_points = ConfigParser()
    entry_points.read_dict(project["entry-points"])
    with (record / "entry_points.txt").open("w") as file:
        entry_points.write(file)
    return folder


def install_vllm(machine: Machine, work: Path) -> str | None:
    """It pins its own torch and transformers, so it gets an environment of its own."""
    if machine.vllm_command:
        if not (found := shutil.which(Path(machine.vllm_command).expanduser())):
            raise SetupError(f"machine.vllm_command: {machine.vllm_command} is not a program.")
        return found
    if not machine.gpus:
        return None
    environment = work / f"vllm-{machine.vllm}"
    if not (installed := environment / "installed").exists():
        say(f"Installing vLLM {machine.vllm} into {environment}")
        packages = [f"vllm=={machine.vllm}"]
        if machine.vllm == MLLAMA_VLLM:
            packages.append("transformers<4.57")  # It sets no ceiling of its own.
        try:
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run(
                [environment / "bin/python", "-m", "pip", "install", *packages], check=True
            )
        except subprocess.CalledProcessError as error:
            raise SetupError(
                f"vLLM {machine.vllm} could not be installed: see above. "
                "Name one that is installed with --set machine.vllm_command=PATH."
            ) from error
        installed.touch()
    return str(environment / "bin/vllm")
