"""Writes a JSON answer from one short question for each field, as a small model reads best."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SherlockError
from sherlock_infer.method.writing import write_attempt
from sherlock_infer.profiles import prompts
from sherlock_infer.schemas.pointers import ABSENT, is_within, with_value
from sherlock_infer.schemas.questions import FieldQuestion
from sherlock_infer.schemas.reading import parsed, written

_MOST_PLAIN_TOKENS = 96


@dataclass(frozen=True)
class FieldWriter:
    model: Model
    question: Question
    session: Session
    fields: Sequence[FieldQuestion]
    start_from: Any
    """The answer in which `fields` are written anew."""
    evidence: Mapping[str, str]

    async def __call__(
        self, attempt: Attempt, sampling: Sampling, on_text: Callable[[str], None]
    ) -> None:
        whole, started = self.start_from, time.perf_counter()
        attempt.finish_reason = "cancelled"
        try:
            for field in self.fields:
                value, reply = await self._ask(attempt, field, sampling)
                if reply.finish_reason != "stop":
                    attempt.finish_reason = reply.finish_reason
                    return
                whole = with_value(whole, field.pointer, value)
                own = reply.field_logprobs.items() or [("", reply.logprob)]
                attempt.field_logprobs |= {
                    field.pointer + at: logprob for at, logprob in own if logprob is not None
                }
            attempt.finish_reason = "stop"
        except SherlockError as error:
            attempt.error = str(error)
            raise
        finally:
            attempt.seconds = time.perf_counter() - started
            attempt.text = attempt.answer = written(whole)
            on_text(attempt.text)
        if attempt.field_logprobs:
            attempt.logprob = attempt.value_logprob = sum(attempt.field_logprobs.values())

    async def _ask(
        self, attempt: Attempt, field: FieldQuestion, sampling: Sampling
    ) -> tuple[Any, Attempt]:
        """In words where that will do, and as JSON where the words hold no fitting value."""
        profile, can_lead = self.model.profile, self.model.engine.info.enforces_json
        evidence = self.evidence.get(field.pointer) or self.evidence.get("", "")
        if field.is_plain:
            prompt = prompts.field_prompt(profile, self.question, field, evidence, lead=can_lead)
            most = min(sampling.max_tokens, _MOST_PLAIN_TOKENS)
            reply = await self._call(
                attempt, prompt, replace(sampling, json_schema=None, max_tokens=most)
            )
            with suppress(ValueError):
                if reply.finish_reason == "stop":
                    return field.value_of(reply.answer), reply
        prompt = prompts.field_json_prompt(profile, self.question, field, evidence)
        reply = await self._call(attempt, prompt, replace(sampling, json_schema=field.schema))
        value = parsed(reply.answer)
        return reply.answer if value is ABSENT else value, reply

    async def _call(self, attempt: Attempt, prompt: Prompt, sampling: Sampling) -> Attempt:
        reply = Attempt()
        try:
            await write_attempt(
                reply, self.model, prompt, sampling, self.session, "", lambda _: None
            )
        finally:
            attempt.usage += reply.usage
        return reply


def fields_among(fields: Sequence[FieldQuestion], doubted: Sequence[str]) -> list[FieldQuestion]:
    return [
        field
        for field in fields
        if any(is_within(at, field.pointer) or is_within(field.pointer, at) for at in doubted)
    ]
