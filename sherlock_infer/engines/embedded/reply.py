"""One reply being written: picks its tokens, turns them into text, and knows when to end."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import torch
from tokenizers.decoders import DecodeStream

from sherlock_infer.answers.thinking import CLOSING_TAGS, OPENING_TAGS
from sherlock_infer.core.trace import Usage
from sherlock_infer.engines import Completion, Sampling
from sherlock_infer.engines.embedded.constraints import Constraints

_DECODE_CONTEXT = 4
"""Prompt tokens that the decoder sees first: a token's leading space can depend on them."""


class Reply:
    def __init__(
        self,
        sampling: Sampling,
        prompt: list[int],
        context_length: int,
        tokenizer: Any,
        end_tokens: Collection[int],
        constraints: Constraints,
        deliver: Callable[[str | Completion], None],
        is_cancelled: Callable[[], bool],
    ) -> None:
        self.tokens: list[int] = []
        self._sampling = sampling
        self._prompt_length = len(prompt)
        self._max_tokens = min(sampling.max_tokens, context_length - len(prompt))
        self._tokenizer = tokenizer.backend_tokenizer
        self._decoder = DecodeStream(prompt[-_DECODE_CONTEXT:], skip_special_tokens=True)
        self._thinking_tags = {
            self._tokenizer.token_to_id(tag): tag for tag in (*OPENING_TAGS, *CLOSING_TAGS)
        }
        self._end_tokens = end_tokens
        self._constraint = constraints.of(sampling.json_schema)
        self._deliver = deliver
        self._is_cancelled = is_cancelled
        self._text = ""
        self._logprobs: list[tuple[str, float]] = []
        self._finished = False
        # Its own generator, drawn once per token: batching and speculation cannot change a sample.
        self._random = torch.Generator()
        if sampling.seed is None:
            self._random.seed()
        else:
            self._random.manual_seed(sampling.seed)

    @property
    def is_open(self) -> bool:
        return not self._finished and not self._is_cancelled()

    @property
    def room(self) -> int:
        return self._max_tokens - len(self.tokens)

    def extend(self, logits: torch.Tensor, proposal: list[int]) -> int:
        """Add a token for each row of logits while the proposal holds. Returns how much held."""
        held = 0
        while True:
            self._add(self._pick_allowed(logits[held]), logits[held])
            if self._finished or proposal[held : held + 1] != self.tokens[-1:]:
                return held
            held += 1

    def write(self, piece: str, logprob: float = 0.0) -> None:
        self._text += piece
        if self._sampling.logprobs:
            self._logprobs.append((piece, logprob))
        if piece:
            self._deliver(piece)

    def _pick_allowed(self, logits: torch.Tensor) -> int:
        """Thinking that the template has opened is free. The schema holds for what follows it."""
        if self._constraint is None or (
            self._text.startswith(OPENING_TAGS) and not any(map(self._text.count, CLOSING_TAGS))
        ):
            return self._pick(logits)
        token = self._pick(self._constraint.masked(logits))
        self._constraint.consume(token)
        return token

    def _pick(self, logits: torch.Tensor) -> int:
        if self._sampling.temperature == 0:
            return int(logits.argmax())
        scaled = (logits - logits.max()).double() / self._sampling.temperature
        chances, tokens = scaled.softmax(-1), None
        if self._sampling.top_p < 1:
            chances, tokens = chances.sort(descending=True)
            chances = chances * (chances.cumsum(-1) - chances < self._sampling.top_p)
        totals = chances.cumsum(-1)
        draw = float(torch.rand((), dtype=torch.float64, generator=self._random))
        index = int(torch.searchsorted(totals, draw * totals[-1], right=True))
        return index if tokens is None else int(tokens[index])

    def _add(self, token: int, logits: torch.Tensor) -> None:
        self.tokens.append(token)
        ended = token in self._end_tokens
        piece = "" if ended else self._decoder.step(self._tokenizer, token) or ""
        piece = piece or self._thinking_tags.get(token, "")  # Skipped above if they are special.
        for stop in self._sampling.stop:
            tail = self._text[-len(stop) :]
            if (at := (tail + piece).find(stop)) >= 0:
                piece, ended = piece[: at + len(stop) - len(tail)], True
        scored = self._sampling.logprobs
        self.write(piece, float(logits[token] - logits.logsumexp(-1)) if scored else 0.0)
        if ended or self.room == 0:
            self._finish("stop" if ended else "length")

    def _finish(self, reason: Literal["stop", "length"]) -> None:
        self._finished = True
        usage = Usage.of(self._prompt_length, len(self.tokens))
        self._deliver(Completion(self._text, reason, usage, tuple(self._logprobs)))
