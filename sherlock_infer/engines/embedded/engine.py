"""The embedded engine: one worker thread owns the model, so the event loop is never blocked."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from sherlock_infer.answers.thinking import OPENING_TAGS
from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import CACHE_MB, Completion, EngineInfo, Sampling, Session
from sherlock_infer.engines.embedded.constraints import Constraints
from sherlock_infer.engines.embedded.decoding import decode
from sherlock_infer.engines.embedded.prefixes import PrefixCache
from sherlock_infer.engines.embedded.rendering import render
from sherlock_infer.engines.embedded.reply import Reply
from sherlock_infer.errors import ContextOverflow, EngineError, SherlockError

_LONGEST_TOKEN = 32
"""Characters that tokens can average at most. Longer prompts are refused without tokenizing."""


@dataclass(eq=False)
class _Job:
    prompt: Prompt
    sampling: Sampling
    caller: str
    deliver: Callable[[str | Completion | SherlockError], None]
    closed: bool = False

    def is_closed(self) -> bool:
        return self.closed


class _Abandoned(Exception):
    """Nobody is waiting for the forward pass any more."""


class EmbeddedEngine:
    def __init__(
        self,
        name: str,
        model: Any,
        processor: Any,
        *,
        source: str = "",
        cache_bytes: int = CACHE_MB << 20,
        speculate: bool = True,
        max_batch: int = 16,
    ) -> None:
        self._model, self._processor, self._tokenizer = model, processor, processor.tokenizer
        added = self._tokenizer.added_tokens_decoder.values()
        special = tuple(token.content for token in added if token.special)
        self.info = EngineInfo(name, source, enforces_json=True, control_tokens=special)
        self.prefixes = PrefixCache(model, cache_bytes)
        self._speculate, self._max_batch = speculate, max_batch
        self._context_length = model.config.get_text_config().max_position_embeddings
        ends = model.generation_config.eos_token_id
        self._end_tokens = {
            *(ends if isinstance(ends, list) else [ends]),
            self._tokenizer.eos_token_id,
        }
        self._constraints = Constraints(self._tokenizer, self._end_tokens)
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="model")
        self._lock = threading.Lock()
        self._waiting: list[_Job] = []
        self._running: list[_Job] = []
        self._closed = False
        # Encoding an image takes seconds, so a hang-up is looked for between layers.
        stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
        self._hooks = [
            layer.register_forward_pre_hook(self._stop_if_abandoned)
            for stack in stacks
            for layer in stack
        ]

    @property
    def model(self) -> Any:
        return self._model

    async def generate(
        self, prompt: Prompt, sampling: Sampling, session: Session
    ) -> AsyncGenerator[str | Completion, None]:
        outbox: asyncio.Queue[str | Completion | SherlockError] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def deliver(item: str | Completion | SherlockError) -> None:
            loop.call_soon_threadsafe(outbox.put_nowait, item)

        job = _Job(prompt, sampling, session.caller, deliver)
        with self._lock:
            self._waiting.append(job)
        self._worker.submit(self._serve_next)
        try:
            while isinstance(item := await outbox.get(), str):
                yield item
            if isinstance(item, SherlockError):
                raise item
            yield item
        finally:
            job.closed = True

    async def healthy(self) -> bool:
        return not self._closed

    async def aclose(self) -> None:
        self._closed = True
        await asyncio.to_thread(self._worker.shutdown)
        for hook in self._hooks:
            hook.remove()  # They tie the model to this engine, which would delay freeing both.

    def _serve_next(self) -> None:
        self._running = self._take(1, lambda _: True)
        try:
            if self._running:
                self._serve(self._running[0])
        except Exception as error:
            failure = error if isinstance(error, SherlockError) else _engine_error(error)
            for job in self._running:
                if not job.closed:
                    job.deliver(failure)
        finally:
            served = {job.caller for job in self._running}
            self._running = []
            with self._lock:  # The other callers go next, however many calls this one has queued.
                self._waiting.sort(key=lambda job: job.caller in served)

    @torch.inference_mode()
    def _serve(self, first: _Job) -> None:
        prompt = first.prompt
        inputs = self._render(prompt)
        tokens = inputs["input_ids"][0].tolist()
        key = (first.caller, tuple(image.digest for image in prompt.images))
        context, logits = self.prefixes.read(key, inputs)
        # A vote's other samples have queued up while the prompt was being read.
        self._running += self._take(
            self._max_batch - 1, lambda job: (job.caller, job.prompt) == (first.caller, prompt)
        )
        shared = (
            tokens,
            self._context_length,
            self._tokenizer,
            self._end_tokens,
            self._constraints,
        )
        replies = [
            Reply(job.sampling, *shared, job.deliver, job.is_closed) for job in self._running
        ]
        cue = "" if prompt.prefill else self._tokenizer.decode(tokens[-_LONGEST_TOKEN:]).rstrip()
        for opening in filter(cue.endswith, OPENING_TAGS):  # The template has begun the thinking.
            for reply in replies:
                reply.write(opening)
        decode(context, logits, replies, self._draft_tokens(prompt, tokens))

    def _render(self, prompt: Prompt) -> dict[str, torch.Tensor]:
        limit = self._context_length
        if sum(len(turn.text) for turn in prompt.turns) > limit * _LONGEST_TOKEN:
            raise ContextOverflow(f"the prompt is far over {limit} tokens.")
        inputs = render(self._processor, prompt)
        if (length := inputs["input_ids"].shape[1]) >= limit:
            raise ContextOverflow(f"the prompt has {length} tokens, and {limit} is the limit.")
        return inputs

    def _draft_tokens(self, prompt: Prompt, tokens: list[int]) -> list[int]:
        if not (self._speculate and prompt.guess):
            return []
        # After a cue such as "Assistant:", the reply opens with a space.
        space = "" if self._tokenizer.decode(tokens[-1:])[-1:].isspace() else " "
        return list(self._tokenizer.encode(space + prompt.guess, add_special_tokens=False))

    def _take(self, most: int, wanted: Callable[[_Job], bool]) -> list[_Job]:
        with self._lock:
            taken = [job for job in self._waiting if not job.closed and wanted(job)][:most]
            self._waiting = [job for job in self._waiting if not job.closed and job not in taken]
        return taken

    def _stop_if_abandoned(self, *_: object) -> None:
        if self._running and (self._closed or all(job.closed for job in self._running)):
            raise _Abandoned("the engine was closed")


def _engine_error(error: Exception) -> EngineError:
    failure = EngineError(f"The model failed: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure
