"""A Llama decoder layer in half as many calls. A small model's token is mostly their overhead."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional


class FusedLlamaLayer(nn.Module):
    """Takes the place of transformers' `LlamaDecoderLayer`, with its cache and masks."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        self.qkv = _joined(attention.q_proj, attention.k_proj, attention.v_proj)
        self.out, self.down = attention.o_proj, mlp.down_proj
        self.gate_up, self.activation = _joined(mlp.gate_proj, mlp.up_proj), mlp.act_fn
        self.first_norm = _rms_norm(layer.input_layernorm)
        self.second_norm = _rms_norm(layer.post_attention_layernorm)
        self._index, self._width = attention.layer_idx, attention.head_dim
        self._query_heads = attention.config.num_attention_heads
        self._key_heads = attention.config.num_key_value_heads
        signs = torch.ones(self._width, dtype=attention.q_proj.weight.dtype)
        signs[: self._width // 2] = -1
        self.signs = nn.Buffer(signs, persistent=False)

    def forward(
        self,
        hidden: torch.Tensor,
        attention_mask: torch.Tensor | None,
        position_embeddings: tuple[torch.Tensor, torch.Tensor],
        cache: Any,
        **_: Any,
    ) -> torch.Tensor:
        rows, length = hidden.shape[:2]
        heads = self.qkv(self.first_norm(hidden)).view(rows, length, -1, self._width)
        turned, values = heads.transpose(1, 2).tensor_split([-self._key_heads], 1)
        cos, sin = position_embeddings
        swapped = turned.roll(self._width // 2, -1)
        turned = torch.addcmul(turned * cos[:, None], swapped, (sin * self.signs)[:, None])
        queries, keys = turned.tensor_split([self._query_heads], 1)
        keys, values = cache.update(keys, values, self._index)
        if length == 1:  # Heads that share their keys go as one sequence, which is far faster.
            queries = queries.reshape(rows, self._key_heads, -1, self._width)
            attended = functional.scaled_dot_product_attention(
                queries, keys, values, attention_mask
            )
        else:
            attended = functional.scaled_dot_product_attention(
                queries,
                keys,
                values,
                attention_mask,
                is_causal=attention_mask is None,
                enable_gqa=True,
            ).transpose(1, 2)
        hidden = hidden.add(self.out(attended.reshape(rows, length, -1)))
        gate, up = self.gate_up(self.second_norm(hidden)).chunk(2, -1)
        return hidden.add_(self.down(self.activation(gate).mul_(up)))


def _joined(*parts: nn.Linear) -> nn.Linear:
    width = sum(part.out_features for part in parts)
    joined = nn.Linear(parts[0].in_features, width, parts[0].bias is not None, device="meta")
    for name, _ in joined.named_parameters():
        setattr(joined, name, nn.Parameter(torch.cat([getattr(part, name) for part in parts])))
    return joined


def _rms_norm(norm: Any) -> nn.RMSNorm:
    fused = nn.RMSNorm(norm.weight.shape, norm.variance_epsilon, device="meta")
    fused.weight = norm.weight
    return fused
