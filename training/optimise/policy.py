"""The model being trained: which weights learn, how they are sharded, and how they are saved."""

import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from peft import LoraConfig, get_peft_model
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from transformers.modeling_layers import GradientCheckpointingLayer

from sherlock_infer.engines.embedded.loading import load_model
from training.optimise.merging import run_as_served
from training.settings import Settings, Tuning

_NOT_WEIGHTS = {".json", ".jinja", ".txt", ".model"}


def load_policy(start: Path, settings: Settings, world: PartialState) -> Any:
    tuning = settings.tuning
    precision = getattr(torch, tuning.precision)
    # A checkpoint's float32 digits are what the stages before this one learned.
    dtype = tuning.saved_as if tuning.lora_rank else tuning.precision
    # Straight to its GPU, so that the host holds only the one cached copy of the files.
    model = load_model(str(start), str(world.device), dtype)
    torch.manual_seed(settings.seed)
    if _unfreeze(model, tuning):
        run_as_served(model, precision)
    decoder = model.get_decoder()
    layers = [each for each in decoder.modules() if isinstance(each, GradientCheckpointingLayer)]
    if settings.machine.gradient_checkpointing:
        model.activation_checkpointing_enable()
    model.eval()  # No dropout: the first step must score exactly as the reference did.
    for layer in layers:
        layer.training = True  # Only these look at it, to decide on checkpointing.
    if world.num_processes > 1:
        _shard(model, layers, None if tuning.lora_rank else precision, world)
    else:
        _keep_float32_masters(model)
    return model


def learned_weights(model: Any, world: PartialState) -> dict[str, torch.Tensor]:
    """Every process must call this. Only the main one gets the weights."""
    weights = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            whole = weight.full_tensor() if isinstance(weight, DTensor) else weight
            if world.is_main_process:
                weights[name] = whole.detach().cpu()
    return weights


def save_merged(start: Path, learned: dict[str, torch.Tensor], tuning: Tuning, to: Path) -> None:
    model = load_model(str(start), "cpu", tuning.saved_as)
    adapted = _unfreeze(model, tuning)
    for name, weight in learned.items():
        model.get_parameter(name).data.copy_(weight)
    (adapted.merge_and_unload() if adapted else model).save_pretrained(to, max_shard_size="5GB")
    # The base's own files, as written again by this transformers, might not load in an old vLLM.
    for file in start.iterdir():
        if file.suffix in _NOT_WEIGHTS and not file.name.endswith(".index.json"):
            shutil.copyfile(file, to / file.name)


def _unfreeze(model: Any, tuning: Tuning) -> Any:
    """Let the language model learn, and nothing else. Returns peft's wrapper if there is one."""
    model.requires_grad_(False)
    decoder = model.get_decoder()
    if not tuning.lora_rank:
        decoder.requires_grad_(True)
        model.get_output_embeddings().requires_grad_(True)
        return None
    linear = {module for module in decoder.modules() if isinstance(module, nn.Linear)}
    names = [name for name, module in model.named_modules() if module in linear]
    lora = LoraConfig(r=tuning.lora_rank, lora_alpha=2 * tuning.lora_rank, target_modules=names)
    return get_peft_model(model, lora)


def _shard(
    model: Any, layers: list[nn.Module], precision: torch.dtype | None, world: PartialState
) -> None:
    """FSDP2, called directly: accelerate's wrapper leaves CPUs out, where this is tested."""
    mesh = init_device_mesh(world.device.type, (world.num_processes,))
    mixed = MixedPrecisionPolicy(param_dtype=precision, reduce_dtype=torch.float32)
    for layer in layers:  # One at a time, so that no process holds a whole float32 model.
        _keep_float32_masters(layer)
        fully_shard(layer, mesh=mesh, mp_policy=mixed)
    _keep_float32_masters(model)
    # The image encoder stays whole, so that a process with cached features can skip it alone.
    language = {*model.get_decoder().parameters(), *model.get_output_embeddings().parameters()}
    vision = set(model.parameters()) - language
    fully_shard(
        model, mesh=mesh, mp_policy=mixed, ignored_params=vision, reshard_after_forward=True
    )


def _keep_float32_masters(module: nn.Module) -> None:
    for weight in module.parameters():
        if weight.requires_grad and weight.dtype != torch.float32:
            weight.data = weight.data.float()
