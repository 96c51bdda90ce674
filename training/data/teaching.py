"""Writes the four sections for a row that has only a short answer."""

import asyncio
import re
from dataclasses import dataclass, replace
from pathlib import Path

from sherlock_infer.answers import is_right, sections
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.profiles import prompts
from sherlock_infer.sherlock import Sherlock
from training.data.examples import Example, Unusable
from training.data.perturbation import is_well_formed
from training.settings import Settings

_LEADS = (("The task is to", 1), ("The image shows", 1), ("We can read that", 3))
"""How each of the first three sections begins, and its fifths of the token budget."""
_WITH_LABEL = """\
{question}
The right answer is {label}. Explain how the image leads to it, in short sentences."""
_WITHOUT_LABEL = """\
{question}

Reply in exactly these four tagged sections, and write nothing outside them:
<SUMMARY>how you will go about it</SUMMARY>
<CAPTION>what the image shows that matters here</CAPTION>
<REASONING>the steps to the answer</REASONING>
<CONCLUSION>the answer alone</CONCLUSION>"""
_SHORT_BUDGET = 40
"""Tokens. A section with fewer ends with its first sentence, since a second would be cut off."""


def in_sections(*bodies: str) -> str:
    names = [name.upper() for name in sections.NAMES]
    return "\n".join(f"<{name}>{body}</{name}>" for name, body in zip(names, bodies, strict=True))


TYPICAL_RESPONSE = in_sections(*(f"{lead} it." for lead, _ in _LEADS), "0")
"""What the responses of `Teacher.lead` have in common, for an engine to speculate from."""


@dataclass(frozen=True)
class Teacher:
    sherlock: Sherlock
    settings: Settings
    image_folder: Path

    async def ask(self, example: Example) -> Example:
        """A stronger model answers without seeing the label, and has to arrive at it."""
        question = await self._question(example, _WITHOUT_LABEL)
        trace = await self.sherlock.run(question, Strategy(mode="direct"))
        if (attempt := trace.attempts[0]).finish_reason != "stop":
            raise Unusable("the teacher ran out of tokens")
        if not all(attempt.sections.get(name) for name in sections.NAMES):
            raise Unusable("the teacher did not write the four sections")
        labels = example.answer.split("<OR>")
        if not any(is_right(attempt.answer, label, example.question) for label in labels):
            raise Unusable("the teacher's conclusion is not the label", attempt.answer)
        return _taught(example, [attempt.sections[name] for name in sections.NAMES[:3]])

    async def lead(self, example: Example) -> Example:
        """The base model knows no sections, so each is begun for it and ended for it."""
        question, model = await self._question(example, _WITH_LABEL), self.sherlock.generator
        bodies: list[str] = []
        session = Session()
        for lead, fifths in _LEADS:
            budget = self.settings.teacher.lead_tokens * fifths // 5
            stop = ("\n", ". ") if budget < _SHORT_BUDGET else ("\n\n",)
            prompt = prompts.direct_prompt(model.profile, question, " ".join([*bodies, lead]))
            reply = await complete(model.engine, prompt, Sampling(budget, stop=stop), session)
            text = reply.text if reply.finish_reason == "stop" else _finished_part(reply.text)
            bodies.append(f"{lead}{text}".rstrip(" \n.,:;") + ".")
        return _taught(example, bodies)

    async def _question(self, example: Example, template: str) -> Question:
        question = await asyncio.to_thread(example.load, self.image_folder)
        return replace(question, text=template.format(question=question.text, label=example.label))


def _finished_part(text: str) -> str:
    """Up to the end of the last whole sentence, or else of the last whole word."""
    found = re.match(r".*[.!?](?=\s)|.*\S(?=\s)", text, re.DOTALL)
    return found[0] if found else text


def _taught(example: Example, bodies: list[str]) -> Example:
    if not is_well_formed(response := in_sections(*bodies, example.label)):
        raise Unusable("the teacher did not write the four sections")
    return example.model_copy(update={"response": response})
