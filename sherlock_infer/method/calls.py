"""One call to a model, from a stream of pieces to a filled-in attempt."""

import time
from collections.abc import Callable, Sequence
from contextlib import aclosing

from sherlock_infer.answers import sections
from sherlock_infer.core.question import Prompt
from sherlock_infer.core.trace import Attempt, Usage
from sherlock_infer.engines import Completion, Engine, Sampling, Session
from sherlock_infer.errors import EngineError

_LOOP_WINDOW = 64
"""Pieces of text in which to look for a repeated closing tag."""


async def complete(
    engine: Engine,
    prompt: Prompt,
    sampling: Sampling,
    session: Session,
    on_text: Callable[[str], None] = lambda _: None,
) -> Completion:
    async with aclosing(engine.generate(prompt, sampling, session)) as stream:
        completion = None
        async for item in stream:
            if isinstance(item, str):
                on_text(item)
            else:
                completion = item
    if completion is None:
        raise EngineError("The model's stream ended before its reply did.")
    return completion


class _Looping(Exception):
    pass


async def write_attempt(
    attempt: Attempt,
    engine: Engine,
    prompt: Prompt,
    sampling: Sampling,
    session: Session,
    on_text: Callable[[str], None],
) -> None:
    """Fills `attempt` in place, so that one that is cancelled keeps what it had written."""
    pieces: list[str] = []

    def watch(piece: str) -> None:
        pieces.append(piece)
        on_text(piece)
        if ">" in piece and sections.is_looping("".join(pieces[-_LOOP_WINDOW:])):
            raise _Looping

    started = time.perf_counter()
    attempt.finish_reason = "cancelled"
    completion = None
    try:
        completion = await complete(engine, prompt, sampling, session, watch)
        attempt.finish_reason = completion.finish_reason
    except _Looping:
        attempt.finish_reason = "repetition"
    finally:
        attempt.seconds = time.perf_counter() - started
        # A stream that is cut short reports no usage, and a piece is about one token.
        attempt.usage = completion.usage if completion else Usage.of(0, len(pieces))
        set_text(attempt, prompt.prefill + "".join(pieces))
    logprobs = completion.logprobs if completion else ()
    tokens = [token for token, _ in logprobs] or pieces
    in_answer = _answer_range(tokens)
    attempt.answer_tokens = tuple(tokens[in_answer])
    if logprobs:
        attempt.logprob = sum(logprob for _, logprob in logprobs[in_answer])


def set_text(attempt: Attempt, text: str) -> None:
    text = sections.without_loop(text).strip()
    is_open = sections.OPEN_CONCLUSION in text and sections.CLOSE_CONCLUSION not in text
    if is_open and attempt.finish_reason == "stop" and attempt.kind != "draft":
        text += sections.CLOSE_CONCLUSION  # Some servers strip the text that they stop at.
    attempt.text = text
    attempt.sections = sections.parse_sections(text)
    attempt.answer = sections.read_answer(text)


def _answer_range(tokens: Sequence[str]) -> slice:
    text = "".join(tokens)
    if sections.OPEN_CONCLUSION not in text:
        return slice(None)
    start, end = sections.answer_span(text)
    first = last = offset = 0
    for token in tokens:
        last += offset < end
        offset += len(token)
        first += offset <= start
    return slice(first, last)
