"""Keeps a reply within a JSON schema, by masking the tokens that would leave it."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import torch

# Without this a small model can write white space for ever.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint:
    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    def masked(self, logits: torch.Tensor) -> torch.Tensor:
        if self._matcher.is_error():
            return logits
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        allowed = np.unpackbits(bits, count=len(logits), bitorder="little").view(bool)
        return logits.masked_fill(~torch.from_numpy(allowed).to(logits.device), -torch.inf)

    def consume(self, token: int) -> None:
        self._matcher.consume_token(token)


class Constraints:
    """What llguidance cannot enforce is left to the `schema` checker, which sees every reply."""

    def __init__(self, tokenizer: Any, end_tokens: Collection[int | None]) -> None:
        self._tokenizer = tokenizer
        self._end_tokens = sorted(token for token in end_tokens if token is not None)

    def of(self, schema: dict[str, Any] | None) -> Constraint | None:
        if schema is None:
            return None
        from llguidance import LLMatcher  # Imported late, like its vocabulary: most need neither.

        options: Any = _LAYOUT | {"lenient": True, "coerce_one_of": True}
        grammar = LLMatcher.grammar_from_json_schema(dict(schema), overrides=options)
        return Constraint(LLMatcher(self._vocabulary, grammar, log_level=0))

    @cached_property
    def _vocabulary(self) -> Any:
        from llguidance import LLTokenizer

        return LLTokenizer(self._tokenizer.backend_tokenizer.to_str(), eos_token=self._end_tokens)
