"""Trains LoRA through the weights that will be served.

A server rounds the merged weights to bfloat16, which is coarser than a late stage's whole update.
So the forward pass uses the merged and rounded weights, and the adapter only carries the gradient,
as the float32 masters do in full tuning.
"""

from typing import Any

import torch
from peft.tuners.lora import Linear
from torch import nn

_ADAPTER = "default"


class _AsServed:
    """The forward pass of one adapted layer."""

    def __init__(self, layer: Any, precision: torch.dtype) -> None:
        self._layer, self._precision = layer, precision
        self.weight: torch.Tensor | None = None

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        layer = self._layer
        if self.weight is None:
            with torch.no_grad(), torch.autocast(inputs.device.type, enabled=False):
                merged = layer.base_layer.weight + layer.get_delta_weight(_ADAPTER)
                self.weight = merged.to(self._precision)
        outputs = nn.functional.linear(inputs, self.weight, layer.base_layer.bias)
        if not torch.is_grad_enabled():
            return outputs
        low_rank = layer.lora_A[_ADAPTER](inputs.detach()) * layer.scaling[_ADAPTER]
        change: torch.Tensor = layer.lora_B[_ADAPTER](low_rank)
        return outputs + (change - change.detach())


def run_as_served(model: nn.Module, precision: torch.dtype) -> None:
    """All but the adapters and the weights under them go to `precision`."""
    layers = [module for module in model.modules() if isinstance(module, Linear)]
    masters = {weight for layer in layers for weight in layer.parameters() if weight.ndim == 2}
    for weight in set(model.parameters()) - masters:
        weight.data = weight.data.to(precision)
    for layer in layers:
        layer.forward = _AsServed(layer, precision)


def forget_merged(model: nn.Module) -> None:
    """Call this whenever the adapters have changed."""
    for module in model.modules():
        if isinstance(forward := module.forward, _AsServed):
            forward.weight = None
