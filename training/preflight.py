"""What can be checked before a run that lasts days begins."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

import psutil
from huggingface_hub import constants, hf_hub_download

from sherlock_infer import Sherlock, connect
from sherlock_infer.checkers.custom import load_checkers
from sherlock_infer.engines.launch import place_models
from sherlock_infer.errors import SetupError, SherlockError
from training.data.sources import HUB_RECORDS
from training.data.splits import Splits
from training.serving import MLLAMA_VLLM, open_teacher
from training.settings import DIGITS, Machine, Settings

_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check(settings: Settings, out: Path) -> None:
    """Names every problem at once. The records themselves are checked as they are sampled."""
    found = [
        _gpus(settings.machine),
        _memory(settings.machine),
        *_disks(settings, out),
        _python(settings.machine),
        _model(settings),
        _data(settings, out),
        _unlabelled(settings, out),
        _checkers(settings),
        _judge(settings),
        settings.teacher.backend and _reachable("teacher.backend", open_teacher(settings.teacher)),
    ]
    if problems := list(filter(None, found)):
        raise SetupError(" ".join(problems))


def _gpus(machine: Machine) -> str | None:
    if not machine.gpus:
        return None
    visible = place_models("auto", 1)[0].gpus
    if len(visible) < machine.gpus:
        return f"It needs {machine.gpus} GPUs (machine.gpus), and {len(visible)} are visible."
    import torch

    if not torch.cuda.is_available() or torch.cuda.device_count() < machine.gpus:
        return (
            f"nvidia-smi shows the GPUs, but torch {torch.__version__} cannot use them. It needs a "
            "build for CUDA, and the usual one needs an NVIDIA driver of 580 or newer."
        )
    query = ["--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    ids = ",".join(visible[: machine.gpus])
    least = min(map(int, subprocess.check_output(["nvidia-smi", *query, "-i", ids]).split())) / 1024
    if least < machine.gpu_gb:
        return (
            f"Each GPU needs {machine.gpu_gb:g} GB (machine.gpu_gb), and one has {least:.0f} free."
        )
    return None


def _memory(machine: Machine) -> str | None:
    limits = [psutil.virtual_memory().total]
    for file in _MEMORY_LIMITS:  # A container may have less than its host.
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text(encoding="ascii")))
    if (total := min(limits) / 1e9) < machine.memory_gb:
        return (
            f"It needs {machine.memory_gb:g} GB of memory (machine.memory_gb), and there are "
            f"{total:.0f}."
        )
    return None


def _disks(settings: Settings, out: Path) -> list[str]:
    """Downloads go to the hub's cache, which is often on a smaller disk than the output."""
    machine, data, cache = settings.machine, settings.data, Path(constants.HF_HUB_CACHE)
    models = {settings.base.model, settings.pairs.judge_model or ""}
    downloads = _still_to_come(machine.models_gb, cache, "models", models)
    if _is_on_the_hub(data.source) and not (data.images or Splits(out / "work/data").are_made):
        downloads += _still_to_come(machine.dataset_gb, cache, "datasets", {data.source})
    own = max(machine.disk_gb - machine.models_gb - machine.dataset_gb, 0)
    if (out / "work/settings.json").exists():
        own = 0  # A resumed run has used its part already.
    cache, out = (next(x for x in (path, *path.parents) if x.exists()) for path in (cache, out))
    needs = [(out, own, "machine.disk_gb"), (cache, downloads, "downloads; HF_HOME moves them")]
    if cache.stat().st_dev == out.stat().st_dev:
        needs = [(out, own + downloads, "machine.disk_gb")]
    return [
        f"It needs {gb:.4g} GB on the disk of {folder} ({purpose}), and {free:.1f} are free."
        for folder, gb, purpose in needs
        if (free := shutil.disk_usage(folder).free / 1e9) < gb
    ]


def _still_to_come(gb: float, cache: Path, kind: str, names: set[str]) -> float:
    folders = [cache / f"{kind}--{name.replace('/', '--')}/blobs" for name in names]
    return max(gb - sum(x.stat().st_size for each in folders for x in each.glob("*")) / 1e9, 0)


def _python(machine: Machine) -> str | None:
    installs_it = machine.gpus and not machine.vllm_command and machine.vllm == MLLAMA_VLLM
    if installs_it and sys.version_info >= (3, 14):
        return (
            f"vLLM {MLLAMA_VLLM} needs Python 3.13 or older. Delete .venv and run this with "
            "PYTHON=python3.13, or name a vLLM that is installed with machine.vllm_command."
        )
    return None


def _checkers(settings: Settings) -> str | None:
    try:
        load_checkers([*settings.pairs.checkers])
    except SherlockError as error:
        return f"pairs.checkers: {error}"
    return None


def _judge(settings: Settings) -> str | None:
    pairs = settings.pairs
    if pairs.judge_backend:
        return _reachable("pairs.judge_backend", connect(backend=pairs.judge_backend))
    try:
        if pairs.judge_model:
            _config(pairs.judge_model)
    except SetupError as error:
        return f"pairs.judge_model: {error}"
    return None


def _reachable(setting: str, backend: AbstractAsyncContextManager[Sherlock]) -> str | None:
    async def reach() -> None:
        async with backend:
            pass

    try:
        asyncio.run(reach())
    except SherlockError as error:
        return f"{setting}: {error}"
    return None


def _model(settings: Settings) -> str | None:
    try:
        is_mllama = '"mllama"' in _config(settings.base.model)
    except SetupError as error:
        return str(error)
    if is_mllama and settings.machine.gpus and settings.machine.vllm != MLLAMA_VLLM:
        return f"Mllama needs machine.vllm={MLLAMA_VLLM}."
    return None


def _config(model: str) -> str:
    try:
        folder = Path(model).expanduser()
        file = folder / "config.json" if folder.is_dir() else hf_hub_download(model, "config.json")
        return Path(file).read_text(encoding="utf-8")
    except Exception as error:  # The hub's errors share no base class.
        raise SetupError(
            f"The model {model} cannot be read. If it is gated, set HF_TOKEN. ({error!s:.200})"
        ) from error


def _is_on_the_hub(source: str) -> bool:
    return source != DIGITS and not Path(source).expanduser().exists()


def _unlabelled(settings: Settings, out: Path) -> str | None:
    source = settings.data.unlabelled
    if source and not (Path(source).expanduser().exists() or Splits(out / "work/data").are_made):
        return f"data.unlabelled: there is no file or folder {source}."
    return None


def _data(settings: Settings, out: Path) -> str | None:
    source = settings.data.source
    if not source:
        return "This preset trains on your own questions. Name them with --set data.source=FILE."
    if not _is_on_the_hub(source) or Splits(out / "work/data").are_made:
        return None
    try:
        hf_hub_download(source, HUB_RECORDS, repo_type="dataset")
    except Exception as error:
        return (
            f"data.source: {source} is not a file, nor a dataset with a {HUB_RECORDS} that can be "
            f"downloaded. ({error!s:.200})"
        )
    return None
