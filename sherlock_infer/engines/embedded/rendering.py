"""From a prompt to a model's input tensors. Training uses this too, so the token ids agree."""

from typing import Any

import torch
from jinja2 import TemplateError

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.errors import InputError
from sherlock_infer.media.views import Magnified


def render(processor: Any, prompt: Prompt) -> dict[str, torch.Tensor]:
    turns = [*prompt.turns, Turn("assistant", prompt.prefill)] if prompt.prefill else prompt.turns
    try:
        inputs = processor.apply_chat_template(
            [_message(turn) for turn in turns],
            add_generation_prompt=not prompt.prefill,
            continue_final_message=bool(prompt.prefill),
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=_magnification(processor, prompt),
        )
    except (TemplateError, ValueError) as error:
        raise InputError(f"The model cannot take these messages: {error}") from error
    return dict(inputs)


def _magnification(processor: Any, prompt: Prompt) -> dict[str, Any]:
    """A processor that scales every image to one longest edge would undo a magnified view."""
    if not any(isinstance(image, Magnified) for image in prompt.images):
        return {}
    size = {name: edge for name, edge in dict(processor.image_processor.size).items() if edge}
    if list(size) != ["longest_edge"]:
        return {}
    return {"size": {"longest_edge": round(size["longest_edge"] * Magnified.factor)}}


def _message(turn: Turn) -> dict[str, Any]:
    images = [{"type": "image", "image": image.pixels} for image in turn.images]
    return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}
