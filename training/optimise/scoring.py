"""The log-probability of each of an example's rows, in one forward pass.

All that differs between architectures is in this file.
"""

from collections.abc import Hashable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint

from sherlock_infer.engines.embedded.context import PER_TOKEN_INPUTS as PER_TOKEN_INPUTS
from training.optimise.layouts import Layout, as_batch, as_tree
from training.optimise.rows import Encoded, Row

TREE_MODELS = {"idefics3", "smolvlm", "mllama", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"}
"""Their every layer obeys the mask it is given. Sliding windows and recurrent layers do not."""

_LOGITS_AT_ONCE = 512


class Scorer:
    def __init__(self, model: Any, precision: torch.dtype, cache_bytes: int) -> None:
        self._model, self._precision = model, precision
        self._features: dict[Hashable, Any] = {}
        self._room = cache_bytes

    def __call__(self, encoded: Encoded) -> torch.Tensor:
        device = self._model.device
        inputs = {name: value.to(device) for name, value in encoded.inputs.items()}
        images = {name: value for name, value in inputs.items() if name not in PER_TOKEN_INPUTS}
        with torch.autocast(device.type, self._precision, self._precision != torch.float32):
            if self._model.config.model_type in TREE_MODELS:
                layout = as_tree(encoded.rows)
                arguments = self._tree_arguments(layout, inputs)
                arguments |= self._image_features(encoded.example.images, images)
            else:
                layout = as_batch(encoded.rows)
                lines = len(layout.tokens)
                arguments = {name: torch.cat([value] * lines) for name, value in images.items()}
                arguments["attention_mask"] = layout.visible.to(device)
            # After the images, every token is marked as the prompt's last one is.
            in_prompt = layout.depths.clamp(max=inputs["input_ids"].shape[1] - 1)
            for name in inputs.keys() - images.keys() - {"input_ids", "attention_mask"}:
                arguments[name] = inputs[name][0, in_prompt]
            return self._sums(layout, encoded.rows, arguments)

    def _tree_arguments(self, layout: Layout, inputs: dict[str, torch.Tensor]) -> dict[str, Any]:
        device, base = self._model.device, self._model.base_model
        positions = layout.depths.to(device)
        if hasattr(base, "get_rope_index"):  # Qwen-VL places an image's tokens on a grid.
            on_grid = base.get_rope_index(**inputs)[0][:, 0]
            in_prompt = positions.clamp(max=on_grid.shape[1] - 1)
            positions = on_grid[:, in_prompt] + positions - in_prompt
        mask = torch.zeros_like(layout.visible, dtype=self._precision, device=device)
        mask.masked_fill_(~layout.visible.to(device), -torch.inf)
        return {"position_ids": positions, "attention_mask": mask}

    def _image_features(self, key: Hashable, images: dict[str, torch.Tensor]) -> dict[str, Any]:
        """The encoder is frozen, so the reference pass and every epoch can share its output."""
        if (features := self._features.get(key)) is None:
            features = _encode(self._model, images)
            size = sum(leaf.nbytes for leaf in tree_leaves(features))
            if (
                size <= self._room
            ):  # Nothing is evicted: an epoch would push out what it needs next.
                self._room -= size
                self._features[key] = _moved(features, torch.device("cpu"))
        return dict(_moved(features, self._model.device))

    def _sums(self, layout: Layout, rows: list[Row], arguments: dict[str, Any]) -> torch.Tensor:
        device = self._model.device
        places = torch.tensor([place for row in layout.predictors for place in row], device=device)
        columns, kept_at = torch.unique(places[:, 1], return_inverse=True)
        logits = self._model(
            input_ids=layout.tokens.to(device), use_cache=False, logits_to_keep=columns, **arguments
        ).logits
        # In pieces, so that float32 copies of the logits never pile up.
        normalisers = torch.cat(
            [
                checkpoint(_log_normaliser, piece, use_reentrant=False)
                for piece in logits.split(_LOGITS_AT_ONCE, dim=1)
            ],
            dim=1,
        )
        targets = torch.tensor([token for row in rows for token in row.scored], device=device)
        logprobs = logits[places[:, 0], kept_at, targets].float()
        logprobs = logprobs - normalisers[places[:, 0], kept_at]
        return torch.stack([part.sum() for part in logprobs.split([len(r.scored) for r in rows])])


@torch.no_grad()
def _encode(model: Any, images: dict[str, torch.Tensor]) -> dict[str, Any]:
    base = model.base_model
    if model.config.model_type == "mllama":
        states = base.multi_modal_projector(base.vision_model(**images).last_hidden_state)
        return {"cross_attention_states": states.flatten(0, -3)}
    output = base.get_image_features(**images, return_dict=True)
    used = {
        name: output[name] for name in ("pooler_output", "deepstack_features") if name in output
    }
    return {"mm_encoder_outputs": {"image": type(output)(**used)}}


def _moved(features: Any, device: torch.device) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), features)


def _log_normaliser(logits: torch.Tensor) -> torch.Tensor:
    return logits.float().logsumexp(-1)
