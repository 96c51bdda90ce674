"""Makes a model write a given text, while it still does all the arithmetic of choosing one."""

from typing import Any

from sherlock_infer.core.question import Prompt


class Forcing:
    def __init__(self, model: Any, processor: Any) -> None:
        self._processor = processor
        self._targets: dict[int, int] = {}
        """The token that must follow each position."""
        model.register_forward_hook(self._steer, with_kwargs=True)

    def expect(self, prompt: Prompt, text: str | None) -> None:
        """With no text, the model writes freely."""
        self._targets = {}
        if text is None:
            return
        tokenizer = self._processor.tokenizer
        reply = [*tokenizer.encode(" " + text, add_special_tokens=False), tokenizer.eos_token_id]
        start = plain_inputs(self._processor, prompt)["input_ids"].shape[1] - 1
        self._targets = dict(enumerate(reply, start))

    def _steer(self, _: Any, __: Any, inputs: dict[str, Any], output: Any) -> None:
        if self._targets:
            first = inputs["cache"].get_seq_length() - output.logits.shape[1]
            for offset in range(output.logits.shape[1]):
                if (target := self._targets.get(first + offset)) is not None:
                    output.logits[:, offset, target] = 1e4


def plain_inputs(processor: Any, prompt: Prompt) -> Any:
    (turn,) = prompt.turns
    content = [{"type": "image"}, {"type": "text", "text": turn.text}]
    chat = [{"role": "user", "content": content}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True)
    images = [image.pixels for image in turn.images]
    return processor(text=text, images=images, add_special_tokens=False, return_tensors="pt")
