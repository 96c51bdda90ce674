"""From engine options to a ready `Sherlock`. Each engine is imported only when it is chosen."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from sherlock_infer.checkers import Checker
from sherlock_infer.checkers.custom import CheckFunction, load_checkers
from sherlock_infer.checkers.text import TextChecker
from sherlock_infer.checkers.text.ocr import TextReader
from sherlock_infer.core.limits import Limits
from sherlock_infer.core.validation import explained
from sherlock_infer.engines import Engine
from sherlock_infer.engines.launch import (
    Placement,
    UnsupportedArchitecture,
    find_vllm,
    launch_vllm,
    place_models,
    weights_profile,
)
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import Profile, find_profile, load_profile
from sherlock_infer.profiles.released import with_released_template, with_released_verifier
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
    trust_batching: bool = Field(
        False, description="Send calls together even to what may be an unrepaired Mllama server."
    )
    profile: str | None = Field(None, description="Profile file, or a packaged profile's name.")
    verifier_model: str | None = Field(
        None, description="Second model, for verify and critique; `self` names the generator."
    )
    verifier_backend: list[str] = Field([], description="Base URL of the second model, or `self`.")
    verifier_api_key: str | None = Field(
        None, description="Key for --verifier-backend.", repr=False
    )
    verifier_profile: str | None = Field(None, description="Profile of the second model.")
    engine: Literal["auto", "embedded", "vllm"] = Field(
        "auto",
        description="What runs --model here. With auto, `serve` starts vLLM if there is a GPU and "
        "vLLM is installed and supports the model; all else is embedded.",
    )
    vllm_args: str = Field("", description="More flags for the generator's `vllm serve`, quoted.")
    device: str = Field("auto", description="Where --model runs: auto, cpu, cuda, cuda:N or mps.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="auto is the model's own, or float32 on a CPU without bfloat16."
    )
    cache_mb: int | None = Field(
        None, ge=0, description="Embedded engine: memory for encoded images (256 or 512)."
    )
    allow_media_host: list[str] = Field(
        [], description="A private host that image URLs may name. Repeat it for more."
    )
    checker: list[str | CheckFunction] = Field(
        [], description="A checker of your own, as module:name. Repeat it for more."
    )
    ocr_model: str | None = Field(
        None, description="A RapidOCR recognition model (.onnx) for another script."
    )

    @field_validator("backend", "verifier_backend", "allow_media_host", "checker", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) or callable(value) else value

    @field_validator(
        "model", "profile", "verifier_model", "verifier_profile", "ocr_model", mode="before"
    )
    @classmethod
    def _path_is_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value

    @property
    def has_verifier(self) -> bool:
        return bool(self.verifier_model or self.verifier_backend)

    @property
    def checker_names(self) -> list[str]:
        return ["text", *load_checkers(self.checker), *(["verifier"] if self.has_verifier else [])]


@dataclass(frozen=True)
class _Choice:
    """The options that name one of the two models."""

    name: str | None
    backends: list[str]
    api_key: str | None
    profile: str | None
    vllm_args: str = ""


@asynccontextmanager
async def connect(
    options: EngineOptions | None = None, *, serving: bool = False, **fields: Any
) -> AsyncIterator[Sherlock]:
    """Load or reach the models. Takes `EngineOptions`, or its fields as keywords.

    `serving` says that they will run for long enough to be worth vLLM's start-up.
    """
    with explained(SetupError):
        options = options or EngineOptions(**fields)
    reader = TextReader(options.ocr_model)
    if options.ocr_model:
        await reader.load()
    checkers: dict[str, Checker] = {"text": TextChecker(reader), **load_checkers(options.checker)}
    choices = _choices(options)
    local = [choice for choice in choices if not choice.backends]
    placements = await _vllm_placements(options, len(local), serving)
    async with AsyncExitStack() as stack:
        models: list[Model] = []
        for choice in choices:
            placement = placements.pop(0) if placements and not choice.backends else None
            model = await _open_model(stack, options, choice, placement, serving)
            if not models:
                profile = await asyncio.to_thread(with_released_template, model.profile)
                model = Model(model.engine, profile)
            models.append(model)
        verifier = None
        if options.has_verifier:
            profile = await asyncio.to_thread(with_released_verifier, models[-1].profile)
            verifier = Model(models[-1].engine, profile)
        yield Sherlock(models[0], verifier, options, options.allow_media_host, checkers)


def _choices(options: EngineOptions) -> list[_Choice]:
    generator = _Choice(
        options.model, options.backend, options.backend_api_key, options.profile, options.vllm_args
    )
    verifier = _Choice(
        options.verifier_model,
        options.verifier_backend,
        options.verifier_api_key,
        options.verifier_profile,
    )
    names = [*filter(None, [verifier.name]), *verifier.backends]
    return [generator, verifier] if names and "self" not in names else [generator]


async def _vllm_placements(options: EngineOptions, count: int, serving: bool) -> list[Placement]:
    """One for each model that runs here, or none if they are to be embedded."""
    if not count or not (options.engine == "vllm" or (options.engine == "auto" and serving)):
        return []
    if not find_vllm():
        if options.engine == "vllm":
            raise SetupError("--engine vllm needs the `vllm` extra, which is not installed.")
        return []
    placements = await asyncio.to_thread(place_models, options.device, count)
    return placements if placements[0].gpus or options.engine == "vllm" else []


async def _open_model(
    stack: AsyncExitStack,
    options: EngineOptions,
    choice: _Choice,
    placement: Placement | None,
    serving: bool,
) -> Model:
    profile = load_profile(choice.profile) if choice.profile else None
    name, urls, api_key = choice.name or DEFAULT_MODEL, choice.backends, choice.api_key
    if placement:
        profile = profile or await asyncio.to_thread(weights_profile, name)
        launch = launch_vllm(name, profile, placement, options.dtype, choice.vllm_args)
        try:
            url, api_key = await stack.enter_async_context(launch)
            urls = [url]
        except UnsupportedArchitecture as error:
            if options.engine == "vllm":
                raise
            logging.getLogger(__name__).warning("%s Using the embedded engine.", error)
    engine: Engine
    if urls:
        from sherlock_infer.engines.remote import open_remote

        engine = await open_remote(
            urls,
            None if placement else choice.name,
            api_key,
            trust_batching=options.trust_batching,
            patient=not serving,
        )
    else:
        engine = await asyncio.to_thread(_open_embedded, name, profile, options)
    stack.push_async_callback(engine.aclose)
    profile = profile or find_profile(*filter(None, [engine.info.source, engine.info.model]))
    tokens = (*profile.control_tokens, *engine.info.control_tokens)
    return Model(
        engine, profile.model_copy(update={"control_tokens": tuple(dict.fromkeys(tokens))})
    )


@cache
def _import_embedded() -> None:
    """torch's million objects live until the exit. Searching them for garbage takes two seconds."""
    was_collecting = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        import_module("sherlock_infer.engines.embedded")
        gc.freeze()
    finally:
        if was_collecting:
            gc.enable()


def _open_embedded(name: str, profile: Profile | None, options: EngineOptions) -> Engine:
    try:
        _import_embedded()
        from sherlock_infer.engines.embedded import open_embedded
    except ModuleNotFoundError as error:
        raise SetupError(
            f"Running a model here needs {error.name}, which is not installed. "
            "Install it, or name a server with --backend."
        ) from error
    return open_embedded(
        name, profile, device=options.device, dtype=options.dtype, cache_mb=options.cache_mb
    )
