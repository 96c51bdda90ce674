"""Runs linear layers on oneDNN, with their weights laid out once in the order that it reads them.

torch's default on x86 repacks the weights on every call, and leaves AMD's AVX-512 unused. The
arithmetic is the same, in the same precision.
"""

import ctypes
import os
import platform

import torch
from torch import nn

# Without huge pages, a fifth of an image's encoding goes to page faults. torch reads this once,
# at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


class PackedLinear(nn.Module):
    """For inference only: it has no gradient."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias
        # Models look at a layer's weight to learn its type and device.
        self.weight = linear.weight.new_empty(()).expand(linear.weight.shape)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        linear = torch.ops.mkldnn._linear_pointwise
        outputs: torch.Tensor = linear(inputs, self.packed, self.bias, "none", [], "")
        return outputs


def pack_linear_layers(model: nn.Module) -> None:
    """Replace the layers that oneDNN can run here, one at a time so that memory does not double."""
    _pack_children(model)
    if platform.libc_ver()[0] == "glibc":
        # It would keep the replaced weights' memory for the loading threads, which have ended.
        ctypes.CDLL(None).malloc_trim(0)


def _pack_children(parent: nn.Module) -> None:
    for name, child in parent.named_children():
        if type(child) is nn.Linear and _can_pack(child.weight):
            setattr(parent, name, PackedLinear(child))
        else:
            _pack_children(child)


def _can_pack(weight: torch.Tensor) -> bool:
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if (
        weight.device.type != "cpu"
        or not on_x86
        or not hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return False
    if weight.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32
