"""From engine options to a ready `Sherlock`. Each engine is imported only when it is chosen."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Literal

from pydantic import Field

from sherlock_infer.engines import Engine
from sherlock_infer.errors import SetupError
from sherlock_infer.limits import Limits
from sherlock_infer.model import Model
from sherlock_infer.profiles import find_profile, load_profile
from sherlock_infer.profiles.released import with_released_template
from sherlock_infer.sherlock import Sherlock

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"


class EngineOptions(Limits, extra="forbid"):
    """The options that every command takes."""

    model: str | None = Field(
        None, description="Model id or folder to run here, or the model's name on --backend."
    )
    backend: list[str] = Field(
        [], description="OpenAI-compatible base URL ending in /v1. Repeat it for replicas."
    )
    backend_api_key: str | None = Field(None, description="Key for --backend.", repr=False)
    profile: str | None = Field(None, description="Profile file, or a packaged profile's name.")
    verifier_model: str | None = Field(
        None, description="Second model, for verify and critique; `self` names the generator."
    )
    verifier_backend: list[str] = Field([], description="Base URL of the second model, or `self`.")
    verifier_api_key: str | None = Field(
        None, description="Key for --verifier-backend.", repr=False
    )
    verifier_profile: str | None = Field(None, description="Profile of the second model.")
    device: str = Field("auto", description="Embedded engine: auto, cpu, cuda, cuda:N or mps.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="Embedded engine: auto is float32 on a CPU, the model's own on a GPU."
    )
    cache_mb: int = Field(1024, ge=0, description="Embedded engine: memory for encoded images.")
    allow_media_host: list[str] = Field(
        [], description="A private host that image URLs may name. Repeat it for more."
    )


@asynccontextmanager
async def connect(options: EngineOptions | None = None, **fields: Any) -> AsyncIterator[Sherlock]:
    """Load or reach the models. Takes `EngineOptions`, or its fields as keywords."""
    options = options or EngineOptions(**fields)
    async with AsyncExitStack() as stack:
        generator = await _open_model(
            stack, options, options.model, options.backend, options.backend_api_key, options.profile
        )
        profile = await asyncio.to_thread(with_released_template, generator.profile)
        generator = Model(generator.engine, profile)
        verifier = None
        if "self" in (options.verifier_model, *options.verifier_backend):
            verifier = generator
        elif options.verifier_model or options.verifier_backend:
            verifier = await _open_model(
                stack,
                options,
                options.verifier_model,
                options.verifier_backend,
                options.verifier_api_key,
                options.verifier_profile,
            )
        yield Sherlock(generator, verifier, options, options.allow_media_host)


async def _open_model(
    stack: AsyncExitStack,
    options: EngineOptions,
    name: str | None,
    backends: list[str],
    api_key: str | None,
    profile_source: str | None,
) -> Model:
    profile = load_profile(profile_source) if profile_source else None
    engine: Engine
    if backends:
        from sherlock_infer.engines.remote import open_remote

        engine = await open_remote(backends, name, api_key)
    else:
        try:
            from sherlock_infer.engines.embedded import open_embedded
        except ModuleNotFoundError as error:
            raise SetupError(
                f"Running a model here needs {error.name}, which is not installed. "
                "Install it, or name a server with --backend."
            ) from error
        engine = await asyncio.to_thread(
            open_embedded,
            name or DEFAULT_MODEL,
            profile,
            device=options.device,
            dtype=options.dtype,
            cache_bytes=options.cache_mb << 20,
        )
    stack.push_async_callback(engine.aclose)
    profile = profile or find_profile(*filter(None, [engine.info.source, engine.info.model]))
    tokens = (*profile.control_tokens, *engine.info.control_tokens)
    return Model(
        engine, profile.model_copy(update={"control_tokens": tuple(dict.fromkeys(tokens))})
    )
