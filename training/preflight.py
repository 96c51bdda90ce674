"""What can be checked before a run that lasts days begins."""

import asyncio
import shutil
import subprocess
from pathlib import Path

from huggingface_hub import hf_hub_download

from sherlock_infer.engines.launch import place_models
from sherlock_infer.errors import SetupError, SherlockError
from training.data.sources import HUB_RECORDS
from training.data.splits import Splits
from training.serving import MLLAMA_VLLM, open_judge
from training.settings import DIGITS, Machine, Settings


def check(settings: Settings, out: Path) -> None:
    """Names every problem at once. The records themselves are checked as they are sampled."""
    found = [
        _gpus(settings.machine),
        _disk(settings.machine, out),
        _model(settings),
        _data(settings, out),
        asyncio.run(_judge(settings)),
    ]
    if problems := list(filter(None, found)):
        raise SetupError(" ".join(problems))


def _gpus(machine: Machine) -> str | None:
    if not machine.gpus:
        return None
    visible = place_models("auto", 1)[0].gpus
    if len(visible) < machine.gpus:
        return f"It needs {machine.gpus} GPUs (machine.gpus), and {len(visible)} are visible."
    query = ["--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    ids = ",".join(visible[: machine.gpus])
    least = min(map(int, subprocess.check_output(["nvidia-smi", *query, "-i", ids]).split())) / 1024
    if least < machine.gpu_gb:
        return (
            f"Each GPU needs {machine.gpu_gb:g} GB (machine.gpu_gb), and one has {least:.0f} free."
        )
    return None


def _disk(machine: Machine, out: Path) -> str | None:
    if (out / "work/settings.json").exists():
        return None  # A resumed run has used its part already, some of it in the hub's cache.
    existing = next(folder for folder in (out, *out.parents) if folder.exists())
    if (free := shutil.disk_usage(existing).free / 1e9) < machine.disk_gb:
        return (
            f"It needs {machine.disk_gb:g} GB of disk (machine.disk_gb), and {free:.0f} are free."
        )
    return None


async def _judge(settings: Settings) -> str | None:
    try:
        async with open_judge(settings):
            return None
    except SherlockError as error:
        return f"pairs.judge_backend: {error}"


def _model(settings: Settings) -> str | None:
    model, machine = settings.base.model, settings.machine
    try:
        folder = Path(model).expanduser()
        config = (
            folder / "config.json" if folder.is_dir() else hf_hub_download(model, "config.json")
        )
        is_mllama = '"mllama"' in Path(config).read_text(encoding="utf-8")
    except Exception as error:  # The hub's errors share no base class.
        return f"The model {model} cannot be read. If it is gated, set HF_TOKEN. ({error!s:.200})"
    if is_mllama and machine.gpus and machine.vllm != MLLAMA_VLLM:
        return f"Mllama needs machine.vllm={MLLAMA_VLLM}."
    return None


def _data(settings: Settings, out: Path) -> str | None:
    source = settings.data.source
    if (
        source == DIGITS
        or Path(source).expanduser().is_file()
        or Splits(out / "work/data").are_made
    ):
        return None
    try:
        hf_hub_download(source, HUB_RECORDS, repo_type="dataset")
    except Exception as error:
        return (
            f"data.source: {source} is not a file, nor a dataset with a {HUB_RECORDS} that can be "
            f"downloaded. ({error!s:.200})"
        )
    return None
