"""From a prompt to a model's input tensors. Training uses this too, so the token ids agree."""

from typing import Any

import torch
from jinja2 import TemplateError

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.errors import InputError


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
        )
    except (TemplateError, ValueError) as error:
        raise InputError(f"The model cannot take these messages: {error}") from error
    return dict(inputs)


def _message(turn: Turn) -> dict[str, Any]:
    images = [{"type": "image", "image": image.pixels} for image in turn.images]
    return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}
