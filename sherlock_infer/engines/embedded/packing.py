"""Linear layers whose weights are laid out once, in the order that a faster library reads them.

torch's default on x86 repacks the weights on every call, and leaves AMD's AVX-512 unused. These
layers are for inference only: they have no gradient.
"""

import torch
from torch import nn

_LARGEST_HALF = torch.finfo(torch.float16).max


class _Packed(nn.Module):
    def __init__(self, weight: torch.Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        # Models look at a layer's weight to learn its type and device.
        self.weight = torch.empty((), dtype=dtype).expand(weight.shape)


class OneDnnLinear(_Packed):
    """The same arithmetic, in the weights' own precision."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__(weight, weight.dtype)
        self._packed, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, None), bias
        self.gelu = False

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return onednn_product(inputs, self._packed, self._bias, self.gelu)


class HalfStoredLinear(_Packed):
    """float32 arithmetic on weights that stay in 16 bits, so a token reads half as much memory."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__(weight, torch.float32)
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return outputs


def onednn_product(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, gelu: bool = False
) -> torch.Tensor:
    """`gelu` applies that activation, in its tanh form, in the same pass."""
    linear = torch.ops.mkldnn._linear_pointwise.default
    outputs: torch.Tensor = linear(inputs, weight, bias, "gelu" if gelu else "none", [], "tanh")
    return outputs


def has_onednn() -> bool:
    is_x86 = torch.cpu.get_capabilities()["architecture"] == "x86_64"
    return is_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def packed(linear: nn.Linear, dtype: torch.dtype) -> nn.Module:
    """The fastest layer here that computes `linear` in `dtype`."""
    weight = linear.weight.detach()
    bias = None if linear.bias is None else linear.bias.detach().to(dtype, copy=True)
    if not has_onednn():
        return linear
    if dtype == torch.float32 and _fits_half(weight):
        return HalfStoredLinear(weight, bias)
    if dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    ):
        return OneDnnLinear(weight.to(dtype), bias)
    return linear


def _fits_half(weight: torch.Tensor) -> bool:
    """float16 holds every digit of a bfloat16, down to weights too small to matter."""
    return (
        weight.element_size() == 2
        and "fbgemm" in torch.backends.quantized.supported_engines
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and float(weight.abs().max()) <= _LARGEST_HALF
    )
