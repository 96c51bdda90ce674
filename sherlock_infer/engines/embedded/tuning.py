"""Makes a loaded model fast on this processor. It can no longer be trained or saved."""

import os
from typing import Any

import torch
from torch import nn

from sherlock_infer.core.memory import release_freed_memory
from sherlock_infer.engines.embedded.llama import FusedLlamaLayer
from sherlock_infer.engines.embedded.packing import has_onednn, packed
from sherlock_infer.engines.embedded.vision import tune_vision

# Without huge pages, a fifth of an image's encoding goes to page faults. torch reads this once,
# at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def tune(model: Any, dtype: str = "auto") -> None:
    """With `auto`, bfloat16 weights are computed as such only where that is the faster way."""
    if model.device.type != "cpu":
        return
    if dtype != "auto" or (model.dtype == torch.bfloat16 and computes_bfloat16()):
        _replace_layers(model, model.dtype)
        _leave_the_file(model)
    else:
        _leave_the_file(model)
        _replace_layers(model, torch.float32)
        model.float()
    tune_vision(model)
    release_freed_memory()


def computes_bfloat16() -> bool:
    """Whether the processor has instructions for it. Emulated, it is slower than float32."""
    return (
        has_onednn()
        and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def _leave_the_file(model: nn.Module) -> None:
    """One weight that is left in it keeps the whole file mapped, as this process's memory."""
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()


def _replace_layers(parent: nn.Module, precision: torch.dtype) -> None:
    """One at a time, so that memory does not double."""
    for name, child in parent.named_children():
        if type(child) is nn.Linear:
            setattr(parent, name, packed(child, precision))
            continue
        if type(child).__name__ == "LlamaDecoderLayer":
            setattr(parent, name, child := FusedLlamaLayer(child))
        _replace_layers(child, precision)
        if isinstance(child, nn.ModuleList):
            release_freed_memory()
