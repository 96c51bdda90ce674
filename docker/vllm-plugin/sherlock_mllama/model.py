"""vLLM's Mllama, changed only where it departs from transformers 4.45."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.model_executor.models import mllama

from sherlock_mllama.masks import visibility


class MaskedVisionAttention(mllama.MllamaVisionSdpaAttention):
    """0.10.2 is handed the mask of the padding patches and tiles, and does not use it."""

    def forward(
        self, hidden_state: torch.Tensor, attention_mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        projected = self.qkv_proj(hidden_state)[0].unflatten(-1, (3, -1, self.head_dim))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(queries, keys, values, attention_mask)
        output: torch.Tensor = self.o_proj(attended.transpose(1, 2).flatten(2))[0]
        return output


class RepairedMllama(mllama.MllamaForConditionalGeneration):
    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        self._follows_image: torch.Tensor | None = None
        """Set only while prompts with images are being read."""
        for module in self.modules():
            if isinstance(module, mllama.MllamaVisionSdpaAttention):
                module.__class__ = MaskedVisionAttention
            elif isinstance(module, mllama.MllamaCrossAttentionDecoderLayer):
                module.mlp.register_forward_hook(self._skip_tokens_before_images)

    def forward(self, input_ids: torch.Tensor, positions: torch.Tensor, **kwargs: object) -> Any:
        try:
            return super().forward(input_ids, positions, **kwargs)
        finally:
            self._follows_image = None

    def _get_and_validate_encoder_lens(
        self, encoder_seq_lens: list[int], num_tiles: list[list[int]], num_tokens_per_tile: int
    ) -> list[int]:
        """Keeps the padding tiles. vLLM cuts them from the end, even when they lie in between."""
        super()._get_and_validate_encoder_lens(encoder_seq_lens, num_tiles, num_tokens_per_tile)
        return [len(images) * self.max_num_tiles * num_tokens_per_tile for images in num_tiles]

    def get_cross_attention_mask(
        self,
        input_ids: torch.Tensor,
        attn_metadata: Any,
        num_tiles: list[list[int]],
        num_tokens_per_tile: int,
        dtype: torch.dtype,
    ) -> tuple[torch.Tensor, list[tuple[int, int]]]:
        """Keeps every token to the images of its own request."""
        prompts = [each.tolist() for each in torch.split(input_ids.cpu(), attn_metadata.seq_lens)]
        with_images = iter(num_tiles)  # It has no entry for a text-only request.
        counts = [next(with_images) if length else [] for length in attn_metadata.encoder_seq_lens]
        seen = visibility(prompts, counts, self.image_token_id, self.max_num_tiles)
        self._follows_image = seen.follows_image.to(input_ids.device).unsqueeze(1)
        mask = torch.zeros(seen.tiles.shape, dtype=dtype).masked_fill(~seen.tiles, -torch.inf)
        kept = [
            (start * num_tokens_per_tile, end * num_tokens_per_tile) for start, end in seen.kept
        ]
        return mask.to(input_ids.device).repeat_interleave(num_tokens_per_tile, dim=1), kept

    def _skip_tokens_before_images(self, _: object, __: object, output: Any) -> Any:
        return output if self._follows_image is None else output * self._follows_image
