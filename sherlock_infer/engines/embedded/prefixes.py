"""Keeps what the model has read of each image, so that rounds and samples start after it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch
from cachetools import TTLCache

from sherlock_infer.core.memory import release_freed_memory
from sherlock_infer.engines.embedded.context import Context, images_end

_KEEP_SECONDS = 900


@dataclass(frozen=True)
class _Prefix:
    tokens: list[int]
    context: Context


class PrefixCache:
    def __init__(self, model: Any, max_bytes: int) -> None:
        self._model = model
        # One that is too large is kept alone: its request holds that memory anyway.
        self._prefixes: TTLCache[Hashable, _Prefix] = TTLCache(
            max_bytes, _KEEP_SECONDS, getsizeof=lambda kept: min(kept.context.nbytes, max_bytes)
        )

    @property
    def nbytes(self) -> int:
        return sum(prefix.context.nbytes for prefix in self._prefixes.values())

    def read(self, key: Hashable, inputs: dict[str, torch.Tensor]) -> tuple[Context, torch.Tensor]:
        """Read a prompt; returns its context and next logits. `key` names its caller and images."""
        tokens = inputs["input_ids"][0].tolist()
        known = images_end(self._model, tokens, inputs)
        key = (key, tuple(tokens[:known]))
        if prefix := self._prefixes.get(key):
            # The last token is always read again, for its logits.
            known = _shared_length(prefix.tokens, tokens[:-1])
            context = prefix.context.fork()
            context.forget(len(prefix.tokens) - known)
        else:
            context = Context.through_images(self._model, inputs, known)
            self._keep(key, tokens[:known], context)
            if known:
                release_freed_memory()
        logits = context.read([tokens[known:]], logits_to_keep=1)
        if context.can_forget:  # Then the next correction also skips the template and question.
            self._keep(key, tokens, context)
        return context, logits

    def _keep(self, key: Hashable, tokens: list[int], context: Context) -> None:
        if tokens and self._prefixes.maxsize:
            self._prefixes[key] = _Prefix(tokens, context.fork())


def _shared_length(first: list[int], second: list[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
