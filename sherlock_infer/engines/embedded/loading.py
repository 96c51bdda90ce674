"""From a model's id or folder to its processor and weights."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import Profile

_MODEL_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.toml"]
_OTHER_FORMATS = ["onnx/*", "original/*", "consolidated*"]


def download(name: str) -> str:
    """The folder that holds the model, fetched with progress bars on first use."""
    if Path(name).expanduser().is_dir():
        return str(Path(name).expanduser())
    fetch = partial(
        snapshot_download, name, allow_patterns=_MODEL_FILES, ignore_patterns=_OTHER_FORMATS
    )
    with _explained(f"{name} is not a folder, and could not be downloaded"):
        with suppress(LocalEntryNotFoundError):
            folder = Path(fetch(local_files_only=True))
            # The hub can tell a whole folder from a part of one only if it has the list of files.
            if (folder.parents[1] / "trees" / f"{folder.name}.json").is_file():
                return str(folder)
        folder = Path(fetch())  # With no network, this is whatever the cache has.
        if not any(folder.glob("*.safetensors")):
            raise FileNotFoundError("no safetensors weights arrived. Run this again to resume.")
        return str(folder)


def load_processor(source: str, profile: Profile) -> Any:
    with _explained(f"{source} has no processor that transformers can load"):
        processor = AutoProcessor.from_pretrained(source, **profile.processor)
    if not hasattr(processor, "image_processor") or not processor.chat_template:
        raise SetupError(f"{source} is not an image-text model with a chat template.")
    return processor


def load_model(source: str, device: str = "auto", dtype: str = "auto") -> Any:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    with _explained(f"{source} could not be loaded on {device}"):
        model = AutoModelForImageTextToText.from_pretrained(source, dtype=dtype, device_map=device)
    if model.config.model_type == "mllama":
        model.base_model.vision_model.transformer.register_forward_hook(_count_from_the_input)
    return model


def _count_from_the_input(encoder: Any, arguments: tuple[torch.Tensor], output: Any) -> None:
    """Mllama's weights expect the input of each listed vision layer, and transformers 5 takes its
    output. Lowering the indices instead would fail for layer 0."""
    if len(output.hidden_states) == len(encoder.layers):
        output.hidden_states = (arguments[0], *output.hidden_states)


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, transformers and torch share no base class.
        cause = " ".join(str(error).split())[:400]
        raise SetupError(f"{what}: {cause}") from error
