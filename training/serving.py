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
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sherlock_infer import EngineOptions, Sherlock, connect
from sherlock_infer.engines.embedded import EmbeddedEngine
from sherlock_infer.engines.launch import (
    Placement,
    model_type,
    place_models,
    serve_arguments,
    supervised,
)
from sherlock_infer.engines.launch.command import SHARED_GPU_FLAGS
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import load_profile
from training.features import share_image_features
from training.progress import say
from training.settings import Machine, Settings, Teacher

MLLAMA_VLLM = "0.10.2"
# That version has no speculation for Mllama, and runs out of memory on a larger batch.
_MLLAMA_FLAGS = ("--max-num-seqs", "16", "--max-model-len", "8192", "--enforce-eager")
PLUGIN_FLAGS = ("--middleware", "sherlock_mllama.announce.Repaired")
"""With these, vLLM does not start unless the plugin that repairs Mllama has loaded."""
_JUDGE_FLAGS = ("--max-model-len", "16384")
_PLUGIN = Path(__file__).parents[1] / "docker/vllm-plugin"


@dataclass(frozen=True)
class Models:
    """Opens a run's models. With vLLM, a replica of the checkpoint runs on each GPU."""

    settings: Settings
    vllm: str | None
    """The command from `install_vllm`."""
    features: Path

    @asynccontextmanager
    async def serve(
        self, checkpoint: Path, profile_file: Path, *, judged: bool
    ) -> AsyncIterator[tuple[Sherlock, Model | None]]:
        """The checkpoint, and the judge if one is both wanted and set."""
        settings, key = self.settings, secrets.token_hex()
        pairs, precision = settings.pairs, settings.tuning.precision
        starts_judge = judged and bool(pairs.judge_model and not pairs.judge_backend)
        replicas, judges_place = self._placements(starts_judge)
        async with AsyncExitStack() as stack:
            judge = None
            if starts_judge:
                name, flags = str(pairs.judge_model), [*_JUDGE_FLAGS, *_memory(judges_place)]
                urls = await self._start(stack, [name, *flags], [judges_place], key)
                judge = connect(model=name, backend=urls, backend_api_key=key, device="cpu")
            elif judged and pairs.judge_backend:
                judge = connect(backend=pairs.judge_backend)
            if model_type(str(checkpoint)) == "mllama":
                flags = [*_MLLAMA_FLAGS, *PLUGIN_FLAGS, "--dtype", precision, *_memory(replicas[0])]
            else:
                flags = serve_arguments(load_profile(profile_file), replicas[0], precision, "")
            options = EngineOptions(
                model=str(checkpoint),
                profile=str(profile_file),
                backend=await self._start(stack, [str(checkpoint), *flags], replicas, key),
                backend_api_key=key,
                device="cpu",
                dtype=precision,
                checker=[*pairs.checkers],
            )
            sherlock = await stack.enter_async_context(connect(options))
            if isinstance(engine := sherlock.generator.engine, EmbeddedEngine):
                room = settings.machine.feature_cache_mb << 20
                share_image_features(engine.model, self.features, room)
            yield sherlock, (await stack.enter_async_context(judge)).generator if judge else None

    def _placements(self, with_judge: bool) -> tuple[list[Placement], Placement]:
        """For the replicas, and for the judge: it takes the last GPU, or half of the only one."""
        count = self.settings.machine.gpus
        gpus = place_models("auto", 1)[0].gpus[:count] if count else ()
        places = [Placement((gpu,), with_judge and count == 1) for gpu in gpus] or [Placement(())]
        return (places[:-1] if with_judge and count > 1 else places), places[-1]

    async def _start(
        self, stack: AsyncExitStack, arguments: list[str], places: list[Placement], key: str
    ) -> list[str]:
        """The servers' URLs. There are none without vLLM: the model then runs in this process."""
        if not self.vllm:
            return []
        # vLLM runs its environment's build tools by name.
        path = f"{Path(self.vllm).parent}{os.pathsep}{os.environ['PATH']}"
        shared = {"PATH": path, "VLLM_API_KEY": key, "VLLM_NO_USAGE_STATS": "1"}
        if PLUGIN_FLAGS[1] in arguments:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            paths = [str(install_plugin(folder)), os.environ.get("PYTHONPATH", "")]
            shared["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        command = [self.vllm, "serve", *arguments]
        servers = [
            supervised(command, shared | {"CUDA_VISIBLE_DEVICES": ",".join(place.gpus)})
            for place in places
        ]
        # If one fails to start, the others still finish starting, so that they get stopped.
        started = await asyncio.gather(
            *map(stack.enter_async_context, servers), return_exceptions=True
        )
        for failure in started:
            if isinstance(failure, BaseException):
                raise failure
        return list(map(str, started))


def _memory(place: Placement) -> tuple[str, ...]:
    return SHARED_GPU_FLAGS if place.shared else ()


def open_teacher(teacher: Teacher) -> AbstractAsyncContextManager[Sherlock]:
    """Its key is not a setting, since settings are written into the model cards."""
    key = os.environ.get("SHERLOCK_TEACHER_API_KEY")
    return connect(backend=teacher.backend, model=teacher.model, backend_api_key=key)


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
