"""What a model has read so far. All that differs between architectures is in this file."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from sherlock_infer.engines.embedded.growing import GrowingLayer

PER_TOKEN_INPUTS = (
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "mm_token_type_ids",
    "cross_attention_mask",
)


@dataclass
class Context:
    """A key-value cache that starts with the images, so that only text is ever added to it."""

    model: Any
    cache: Any
    rope_deltas: torch.Tensor | None = None
    """Qwen-VL: how far images shift later positions. The model keeps only its latest call's."""
    image_mask: torch.Tensor | None = None
    """Mllama: the image tiles that later tokens attend to."""

    @classmethod
    def through_images(cls, model: Any, inputs: dict[str, torch.Tensor], length: int) -> Self:
        """Encode the images, and read the first `length` tokens, which hold them all."""
        cache = DynamicCache(config=model.config)
        if all(type(layer) is DynamicLayer for layer in cache.layers):
            cache.layers = [GrowingLayer() for _ in cache.layers]
        context = cls(model, cache)
        if length:
            head = {
                name: value[:, :length] if name in PER_TOKEN_INPUTS else value
                for name, value in inputs.items()
            }
            context._forward(head, logits_to_keep=1)
            context.rope_deltas = getattr(model.base_model, "rope_deltas", None)
            if "cross_attention_mask" in inputs:
                context.image_mask = inputs["cross_attention_mask"][:, -1:]
        return context

    def read(self, rows: list[list[int]], logits_to_keep: int) -> torch.Tensor:
        """Add tokens to each row. Returns the logits after the last few of them."""
        inputs = {"input_ids": torch.tensor(rows)}
        if self.image_mask is not None:
            inputs["cross_attention_mask"] = self.image_mask.repeat(len(rows), len(rows[0]), 1, 1)
        return self._forward(inputs, logits_to_keep)

    @property
    def can_forget(self) -> bool:
        """Sliding-window and recurrent layers cannot take back a token."""
        return all(type(layer) is GrowingLayer for layer in self.cache.layers)

    def forget(self, tokens: int) -> None:
        # Mllama's cross-attention layers hold the image, not tokens.
        image_layers = getattr(self.model.config.get_text_config(), "cross_attention_layers", ())
        for index, layer in enumerate(self.cache.layers):
            if tokens and index not in image_layers:
                layer.crop(-tokens)

    def keep_rows(self, rows: list[int]) -> None:
        """Drop or repeat rows of the batch."""
        self.cache.reorder_cache(torch.tensor(rows))

    def fork(self) -> Self:
        if not self.can_forget:
            return replace(self, cache=copy.deepcopy(self.cache))
        cache = copy.copy(self.cache)
        cache.layers = [layer.fork() for layer in cache.layers]
        return replace(self, cache=cache)

    @property
    def nbytes(self) -> int:
        return sum(_nbytes(vars(layer)) for layer in self.cache.layers)

    def _forward(self, inputs: dict[str, torch.Tensor], logits_to_keep: int) -> torch.Tensor:
        model = self.model
        if hasattr(model.base_model, "rope_deltas"):
            model.base_model.rope_deltas = self.rope_deltas
        placed = {
            name: value.to(model.device, model.dtype if value.is_floating_point() else None)
            for name, value in inputs.items()
        }
        output = model(**placed, cache=self.cache, use_cache=True, logits_to_keep=logits_to_keep)
        logits: torch.Tensor = output.logits[:, -logits_to_keep:]
        return logits.float()


def images_end(model: Any, tokens: list[int], inputs: dict[str, torch.Tensor]) -> int:
    """How many of a prompt's tokens it takes to include every image."""
    if all(name in PER_TOKEN_INPUTS for name in inputs):
        return 0
    image_token = getattr(model.config, "image_token_id", None)
    if image_token not in tokens:
        return len(tokens) - 1
    return len(tokens) - tokens[::-1].index(image_token)


def _nbytes(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_nbytes, value.values()))
    return value.untyped_storage().nbytes() if isinstance(value, torch.Tensor) else 0
