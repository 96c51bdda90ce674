"""The image encoder never learns, so on a CPU all stages share its output, through files."""

import hashlib
import os
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from transformers.modeling_outputs import BaseModelOutputWithPooling

from sherlock_infer.storage.files import replacing

_MODELS = {"idefics3", "smolvlm"}
"""Their language model takes nothing else of an image. It is most of their time on a CPU."""


def share_image_features(model: Any, folder: Path, max_bytes: int) -> None:
    if model.config.model_type not in _MODELS or model.device.type != "cpu":
        return
    folder.mkdir(exist_ok=True)
    encode = model.base_model.get_image_features
    room = max_bytes - sum(file.stat().st_size for file in os.scandir(folder))

    def remembered(
        pixel_values: torch.Tensor, pixel_attention_mask: torch.Tensor | None = None, **options: Any
    ) -> Any:
        nonlocal room
        pixels = pixel_values.to(model.dtype).contiguous()
        digest = hashlib.sha256(f"{pixels.dtype}{pixels.shape}".encode())
        digest.update(pixels.view(torch.uint8).numpy().data)
        if (file := folder / f"{digest.hexdigest()[:24]}.safetensors").exists():
            features = list(load_file(file)["features"])
        else:
            features = encode(pixel_values, pixel_attention_mask, **options).pooler_output
            if (room := room - sum(each.nbytes for each in features)) >= 0:
                with replacing(file) as written:
                    written.write(save({"features": torch.stack(features)}))
        return BaseModelOutputWithPooling(pooler_output=features)

    model.base_model.get_image_features = remembered
