"""Keeps a vision tower's work within the processor's cache, and on its fastest instructions."""

from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sherlock_infer.engines.embedded.packing import OneDnnLinear, has_onednn, onednn_product

_ATTENTION = "sdpa_by_head"
_FEWEST_PATCHES, _MOST_PATCHES = 256, 2048
"""Between these, one head's scores are worth a call of their own and still fit the cache."""


def tune_vision(model: Any) -> None:
    """For SmolVLM's tower, in which each tile is a sequence of its own."""
    if model.config.model_type not in ("idefics3", "smolvlm"):
        return
    tower = model.base_model.vision_model
    for mlp in (layer.mlp for layer in tower.encoder.layers):
        if isinstance(mlp.fc1, OneDnnLinear) and tower.config.hidden_act == "gelu_pytorch_tanh":
            mlp.fc1.gelu, mlp.activation_fn = True, nn.Identity()
    tower.encoder = _TileByTile(tower.encoder)
    processor = torch.cpu.get_capabilities()
    # torch's own attention runs on MKL, which leaves AMD's AVX-512 unused.
    is_amd_512 = (
        "AMD" in processor["cpu_name"] and torch.backends.cpu.get_cpu_capability() == "AVX512"
    )
    if is_amd_512 and has_onednn() and model.dtype != torch.float16:
        AttentionInterface.register(_ATTENTION, attend_by_head)
        AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
        tower.config._attn_implementation = _ATTENTION


def attend_by_head(
    module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    *,
    scaling: float,
    **options: Any,
) -> Any:
    tiles, heads, patches, width = queries.shape
    if mask is not None or not _FEWEST_PATCHES <= patches <= _MOST_PATCHES:
        return sdpa_attention_forward(
            module, queries, keys, values, mask, scaling=scaling, **options
        )
    attended = queries.new_empty(tiles, patches, heads, width)
    queries, keys, values = (each.contiguous() for each in (queries * scaling, keys, values))
    for tile in range(tiles):
        for head in range(heads):
            weights = onednn_product(queries[tile, head], keys[tile, head]).softmax(-1)
            attended[tile, :, head] = onednn_product(weights, values[tile, head].T)
    return attended, None


class _TileByTile(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, inputs_embeds: torch.Tensor, attention_mask: torch.Tensor | None) -> Any:
        tiles = torch.split(inputs_embeds, 1)
        masks = [None] * len(tiles) if attention_mask is None else torch.split(attention_mask, 1)
        outputs = [self.encoder(tile, mask) for tile, mask in zip(tiles, masks, strict=True)]
        return type(outputs[0])(torch.cat([each.last_hidden_state for each in outputs]))
