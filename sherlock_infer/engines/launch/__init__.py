"""Runs `vllm serve` as a child process. vLLM is never imported: it pins its own libraries."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sherlock_infer.engines.launch.command import (
    Placement,
    find_vllm,
    model_type,
    place_models,
    serve_arguments,
    weights_profile,
)
from sherlock_infer.engines.launch.process import UnsupportedArchitecture, supervised
from sherlock_infer.profiles import Profile

__all__ = [
    "Placement",
    "UnsupportedArchitecture",
    "find_vllm",
    "launch_vllm",
    "model_type",
    "place_models",
    "serve_arguments",
    "supervised",
    "weights_profile",
]


@asynccontextmanager
async def launch_vllm(
    model: str, profile: Profile, placement: Placement, dtype: str = "auto", extra: str = ""
) -> AsyncIterator[tuple[str, str]]:
    """Yields the base URL and the key of a vLLM on loopback, which runs until the block ends."""
    if await asyncio.to_thread(model_type, model) == "mllama":
        raise UnsupportedArchitecture(
            "vLLM cannot run this model: it dropped Mllama after 0.10.2. "
            "To use that version, see docs/deployment.md."
        )
    key = secrets.token_hex()
    environment = {"VLLM_API_KEY": key, "VLLM_NO_USAGE_STATS": "1"}
    if placement.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(placement.gpus)
    model = str(Path(model).expanduser()) if model.startswith("~") else model  # noqa: ASYNC240
    arguments = serve_arguments(profile, placement, dtype, extra)
    async with supervised([find_vllm() or "vllm", "serve", model, *arguments], environment) as url:
        yield url, key
