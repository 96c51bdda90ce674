"""Writes a JSON answer from one short question for each field, as a small model reads best."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rapidfuzz import fuzz

from sherlock_infer.answers.notation import words
from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import SherlockError
from sherlock_infer.method.writing import write_attempt
from sherlock_infer.profiles import prompts
from sherlock_infer.schemas.pointers import ABSENT, children, value_at, with_value
from sherlock_infer.schemas.questions import FieldQuestion
from sherlock_infer.schemas.reading import parsed, written

_MOST_PLAIN_TOKENS = 96
_SAME_NAME = 90
"""Similarity, out of 100."""


@dataclass(frozen=True)
class FieldWriter:
    model: Model
    question: Question
    session: Session
    every_field: Sequence[FieldQuestion]
    fields: Sequence[FieldQuestion]
    """Those to ask. The others keep their values in the `draft`."""
    evidence: Mapping[str, str]
    draft: Attempt | None

    async def __call__(
        self, attempt: Attempt, sampling: Sampling, on_text: Callable[[str], None]
    ) -> None:
        whole, started = parsed(self.draft.answer) if self.draft else {}, time.perf_counter()
        attempt.finish_reason = "cancelled"
        try:
            for field in self.fields:
                value, reply = await self._ask(attempt, field, sampling)
                if reply.finish_reason != "stop":
                    attempt.finish_reason = reply.finish_reason
                    return
                whole = with_value(whole, field.pointer, self._as_printed(field, value))
                own = reply.field_logprobs.items() or [("", reply.logprob)]
                attempt.field_logprobs |= {
                    field.pointer + at: logprob for at, logprob in own if logprob is not None
                }
            whole, attempt.finish_reason = self._without_echoes(whole), "stop"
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
        schema = field.schema
        if field.is_plain:
            prompt = prompts.field_prompt(profile, self.question, field, evidence, lead=can_lead)
            most = min(sampling.max_tokens, _MOST_PLAIN_TOKENS)
            reply = await self._call(
                attempt, prompt, replace(sampling, json_schema=None, max_tokens=most)
            )
            said = self._before_other_fields(reply.answer)
            if reply.finish_reason == "stop" or said != reply.answer:
                with suppress(ValueError):
                    return field.value_of(said), reply.model_copy(update={"finish_reason": "stop"})
                schema = field.narrowed_by(said)
        prompt = prompts.field_json_prompt(
            profile, self.question, replace(field, schema=schema), evidence
        )
        reply = await self._call(attempt, prompt, replace(sampling, json_schema=schema))
        value = parsed(reply.answer)
        return reply.answer if value is ABSENT else value, reply

    def _before_other_fields(self, reply: str) -> str:
        """The model may run on: "Acme Ltd, and the date is"."""
        names = "|".join(re.escape(each.name) for each in self.every_field)
        return re.split(rf"(?i)(?:,? and|[,.;]|\n)\s*the (?:{names})\b", reply, maxsplit=1)[0]

    def _as_printed(self, field: FieldQuestion, value: Any) -> Any:
        """A small model may misspell a name even as it copies it. If it has now spelt one in two
        ways, both near to one printed line, that line is taken."""
        if not isinstance(value, str) or re.search(r"\d", value):
            return value
        for finding in self.draft.findings if self.draft else ():
            if (finding.field, finding.verdict) == (field.pointer, "no") and finding.regions:
                line = finding.regions[0].text
                first, second, printed = (
                    "".join(words(each)) for each in (finding.quote or "", value, line)
                )
                is_new = second != first and second not in printed
                if is_new and fuzz.ratio(second, printed) >= _SAME_NAME and field.fits(line):
                    return line
        return value

    def _without_echoes(self, whole: Any) -> Any:
        """Asked for a list alone, the model takes the row "Total 14.75" for one of its items."""
        plain = [(each.name, value_at(whole, each.pointer)) for each in self.every_field]

        def is_echo(item: Any) -> bool:
            values = [each for each in children(item).values() if each and each is not True]
            labels = [" ".join(words(each)) for each in values if isinstance(each, str)]
            return any(
                value in values and any(f"{label} ".startswith(f"{name} ") for label in labels)
                for name, value in plain
            )

        for field in self.fields:
            items = value_at(whole, field.pointer)
            if isinstance(items, list) and len(items) > 1 and is_echo(items[-1]):
                whole = with_value(whole, field.pointer, items[:-1])
        return whole

    async def _call(self, attempt: Attempt, prompt: Prompt, sampling: Sampling) -> Attempt:
        reply = Attempt()
        try:
            await write_attempt(
                reply, self.model, prompt, sampling, self.session, "", lambda _: None
            )
        finally:
            attempt.usage += reply.usage
        return reply
