"""One call to the generator, from a stream of pieces to a filled-in attempt."""

import time
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from sherlock_infer.answers import final_answer, sections, thinking
from sherlock_infer.core.question import Prompt
from sherlock_infer.core.trace import Attempt, Usage
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SherlockError
from sherlock_infer.profiles.prompts import as_plain_text
from sherlock_infer.schemas.reading import json_within, spans

_LOOP_WINDOW = 64
"""Pieces of text in which to look for a repeated closing tag."""
Logprobs = Sequence[tuple[str, float]]


class _Looping(Exception):
    pass


async def write_attempt(
    attempt: Attempt,
    model: Model,
    prompt: Prompt,
    sampling: Sampling,
    session: Session,
    question: str,
    on_text: Callable[[str], None],
) -> None:
    """Fills `attempt` in place, so that one that is cancelled keeps what it had written."""
    pieces: list[str] = []
    logprobs: Logprobs = ()
    has_schema = sampling.json_schema is not None
    lead_in, written = "", 0

    def watch(piece: str) -> None:
        pieces.append(piece)
        on_text(piece)
        if ">" in piece and sections.is_looping("".join(pieces[-_LOOP_WINDOW:])):
            raise _Looping

    started = time.perf_counter()
    attempt.finish_reason = "cancelled"
    try:
        if has_schema and model.profile.sections and model.engine.info.enforces_json:
            # The schema holds for the conclusion alone.
            free = replace(sampling, json_schema=None, stop=(sections.OPEN_CONCLUSION,))
            reply = await complete(model.engine, prompt, free, session, watch)
            attempt.usage, written = reply.usage, len(pieces)
            lead_in = reply.text.partition(sections.OPEN_CONCLUSION)[0] + sections.OPEN_CONCLUSION
            prompt = replace(prompt, prefill=as_plain_text(model.profile, lead_in), guess="")
        elif model.profile.sections:
            sampling = replace(sampling, json_schema=None, stop=(sections.CLOSE_CONCLUSION,))
        reply = await complete(model.engine, prompt, sampling, session, watch)
        attempt.finish_reason, logprobs = reply.finish_reason, reply.logprobs
        attempt.usage = attempt.usage + reply.usage if lead_in else reply.usage
    except _Looping:
        attempt.finish_reason = "repetition"
    except SherlockError as error:
        attempt.error = str(error)
        raise
    finally:
        attempt.seconds = time.perf_counter() - started
        if attempt.finish_reason in ("cancelled", "repetition"):
            # A stream that is cut short reports no usage, and a piece is about one token.
            attempt.usage += Usage.of(0, len(pieces) - written)
        text = "".join(pieces[written:])
        _read_response(attempt, model, text, lead_in, has_schema)
        if has_schema:
            attempt.answer = json_within(attempt.answer)
    tokens = logprobs or [(piece, 0.0) for piece in pieces[written:]]
    in_answer = _covering(tokens, attempt.answer)
    attempt.answer_tokens = tuple(token for token, _ in in_answer)
    if logprobs:
        value = _covering(in_answer, final_answer(attempt.answer, question) or attempt.answer)
        attempt.logprob = sum(logprob for _, logprob in in_answer)
        attempt.value_logprob = sum(logprob for _, logprob in value)
        attempt.field_logprobs = _of_fields(in_answer, attempt.answer)


def set_answer(attempt: Attempt, answer: str) -> None:
    """Puts other JSON in the place of the attempt's own."""
    before, found, after = attempt.text.rpartition(attempt.answer)
    attempt.text = before + answer + after if found and attempt.sections else answer
    attempt.sections = attempt.sections and attempt.sections | {"conclusion": answer}
    attempt.answer, attempt.answer_tokens = answer, ()


def set_text(attempt: Attempt, text: str) -> None:
    attempt.thinking, text = thinking.split_thinking(text)
    text = thinking.without_box_tokens(sections.without_loop(text)).strip()
    is_open = sections.OPEN_CONCLUSION in text and sections.CLOSE_CONCLUSION not in text
    if is_open and attempt.finish_reason == "stop" and attempt.kind != "draft":
        text += sections.CLOSE_CONCLUSION  # Some servers strip the text that they stop at.
    attempt.text = text
    attempt.sections = sections.parse_sections(text)
    attempt.answer = sections.read_answer(text)


def _read_response(
    attempt: Attempt, model: Model, text: str, lead_in: str, has_schema: bool
) -> None:
    if has_schema and (lead_in or text.lstrip().startswith(("{", "[", '"'))):
        attempt.answer = attempt.text = text.strip()  # Tags inside JSON are text.
        if lead_in:
            attempt.text = lead_in.lstrip() + attempt.answer + sections.CLOSE_CONCLUSION
            attempt.sections = sections.parse_sections(lead_in) | {"conclusion": attempt.answer}
        return
    opened = text.lstrip().startswith(thinking.OPENING_TAGS)
    if attempt.finish_reason != "stop" and model.thinks_untagged and not opened:
        text = thinking.OPEN_THINKING + text  # It may have been cut off in mid-thought.
    set_text(attempt, text)
    if attempt.finish_reason == "stop" and not model.was_seen_thinking:
        model.was_seen_thinking = bool(attempt.thinking) and not opened


def _of_fields(tokens: Logprobs, answer: str) -> dict[str, float]:
    """Each value's tokens, and the one after, which says that the value ends there."""
    places, start = spans(answer), "".join(token for token, _ in tokens).find(answer)
    if not places or start < 0:
        return {}
    ends = list(accumulate(len(token) for token, _ in tokens))
    totals = [0.0, *accumulate(logprob for _, logprob in tokens)]
    return {
        pointer: totals[min(bisect(ends, start + last) + 1, len(ends))]
        - totals[bisect(ends, start + first)]
        for pointer, (first, last) in places.items()
    }


def _covering(tokens: Logprobs, part: str) -> Logprobs:
    """The tokens that spell the last `part`, or all of them if they do not spell it."""
    text = "".join(token for token, _ in tokens)
    start = text.rfind(part)
    if start < 0 or part == text.strip():
        return tokens
    first = last = offset = 0
    for token, _ in tokens:
        last += offset < start + len(part)
        offset += len(token)
        first += offset <= start
    return tokens[first:last]
