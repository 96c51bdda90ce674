"""The `vllm serve` command for a model, and the GPUs that it gets."""

import json
import os
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import PROFILE_FILE, Profile, find_profile, load_profile

# A correction copies much of its draft, which is in its prompt. Guessing costs arithmetic that a
# busy server cannot spare, so the guesses get shorter as the batch grows.
_SPECULATION = {
    "method": "ngram",
    "num_speculative_tokens": 16,
    "prompt_lookup_min": 3,
    "prompt_lookup_max": 16,
    "num_speculative_tokens_per_batch_size": [[1, 4, 16], [5, 16, 8], [17, 32, 3], [33, 256, 0]],
}
SPECULATION_FLAGS = ("--speculative-config", json.dumps(_SPECULATION))
# Where a schema leaves a model nothing that it wants to say, it can write white space for ever.
# No request can forbid that, and the server can only once its grammar library is named.
_GRAMMAR = {"backend": "guidance", "disable_any_whitespace": True}
TUNED_FLAGS = (
    *SPECULATION_FLAGS,
    *("--structured-outputs-config", json.dumps(_GRAMMAR)),
    *("--encoder-cache-size", "32768"),  # The default holds about one large image.
    *("--max-model-len", "auto"),
    *("--limit-mm-per-prompt", '{"video": 0}'),  # Start-up would set memory aside for a video.
)
"""For current vLLM. A test holds docker/services.yaml to the same flags."""
SHARED_GPU_FLAGS = ("--gpu-memory-utilization", "0.45")


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str, ...]
    shared: bool = False


def find_vllm() -> str | None:
    """The `vllm` command of this environment, activated or not, or else the one on the PATH."""
    return shutil.which("vllm", path=sysconfig.get_path("scripts")) or shutil.which("vllm")


def place_models(device: str, count: int) -> list[Placement]:
    """Places for a generator and perhaps a verifier, which takes the last GPU."""
    gpus = _visible_gpus() if device == "auto" or device.startswith("cuda") else ()
    if (index := device.partition(":")[2]).isdigit():
        gpus = gpus[int(index) : int(index) + 1]
    if count == 2 and len(gpus) > 1:
        return [Placement(gpus[:-1]), Placement(gpus[-1:])]
    return [Placement(gpus, shared=count == 2)] * count


def serve_arguments(profile: Profile, placement: Placement, dtype: str, extra: str) -> list[str]:
    """Where a flag is given twice, vLLM takes the later one: so `extra` comes last."""
    # On vLLM's CPU builds, speculation garbles replies.
    arguments = list(TUNED_FLAGS if placement.gpus else TUNED_FLAGS[len(SPECULATION_FLAGS) :])
    if profile.processor:
        arguments += ["--mm-processor-kwargs", json.dumps(profile.processor)]
    if placement.shared:
        arguments += SHARED_GPU_FLAGS
    try:
        return [*arguments, "--dtype", dtype, *shlex.split(extra)]
    except ValueError as error:
        raise SetupError(f"--vllm-args cannot be read: {error}.") from error


def weights_profile(model: str) -> Profile:
    """The command needs the profile before vLLM has downloaded the weights that it lies with."""
    saved = _model_file(model, PROFILE_FILE)
    return load_profile(saved) if saved else find_profile(model)


def model_type(model: str) -> str | None:
    config = _model_file(model, "config.json")
    with suppress(ValueError, AttributeError):
        return json.loads(config.read_bytes()).get("model_type") if config else None
    return None


def _model_file(model: str, name: str) -> Path | None:
    if (folder := Path(model).expanduser()).is_dir():
        return folder / name if (folder / name).is_file() else None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except Exception:  # The file may be optional, and vLLM will name any other fault.
        return None


def _visible_gpus() -> tuple[str, ...]:
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        count = len(subprocess.check_output(query, timeout=30).splitlines())
    except (OSError, subprocess.SubprocessError):
        return ()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return tuple(gpu for gpu in visible.split(",") if gpu not in ("", "-1"))
