"""From an example to the token rows that are scored. Prompts are rendered as they are served."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from sherlock_infer.core.question import Prompt, Question
from sherlock_infer.engines.embedded.rendering import render
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import Profile, prompts
from training.data.examples import Example, Pair

_MARKER = "MARKER"

TextRow = tuple[Prompt, str, str]
"""A context, a prefix that is given, and a suffix that is scored."""


@dataclass(frozen=True)
class Row:
    given: list[int]
    scored: list[int]
    """The suffix and the end-of-turn token."""

    @property
    def tokens(self) -> list[int]:
        return self.given + self.scored


@dataclass(frozen=True)
class Encoded:
    example: Example
    rows: list[Row]
    inputs: dict[str, torch.Tensor]
    """Of one of the prompts. They all start with the same images."""


def supervised_rows(profile: Profile, question: Question, example: Example) -> list[TextRow]:
    contexts = [prompts.direct_prompt(profile, question)]
    if example.draft is not None:
        contexts.append(prompts.correction_prompt(profile, question, example.draft))
    return [(context, "", example.response) for context in contexts]


def preference_rows(profile: Profile, question: Question, pair: Pair) -> list[TextRow]:
    corrections = [
        (prompts.correction_prompt(profile, question, draft), prefix, suffix)
        for draft in (pair.rejected, pair.chosen)
        for prefix in (pair.chosen_prefix, pair.rejected_prefix)
        for suffix in (pair.chosen_suffix, pair.rejected_suffix)
    ]
    direct = prompts.direct_prompt(profile, question)
    return [*corrections, (direct, "", pair.chosen), (direct, "", pair.rejected)]


class Encoder:
    def __init__(self, processor: Any, profile: Profile, image_folder: Path) -> None:
        self._processor, self._profile, self._image_folder = processor, profile, image_folder
        self._opening, self._end_of_turn = _around_a_reply(processor)

    def __call__(self, example: Example) -> Encoded:
        question = example.load(self._image_folder)
        if example.pair:
            texts = preference_rows(self._profile, question, example.pair)
        else:
            texts = supervised_rows(self._profile, question, example)
        rendered = cache(lambda prompt: render(self._processor, prompt))
        rows = [
            # Tokenized apart, so that a suffix has the same ids under either prefix.
            Row(
                rendered(prompt)["input_ids"][0].tolist() + self._tokens(prefix, first=True),
                [*self._tokens(suffix, first=not prefix), self._end_of_turn],
            )
            for prompt, prefix, suffix in texts
        ]
        return Encoded(example, rows, rendered(texts[0][0]))

    def _tokens(self, text: str, *, first: bool) -> list[int]:
        opening = self._opening if first and text else ""
        plain = opening + prompts.as_plain_text(self._profile, text)
        return list(self._processor.tokenizer.encode(plain, add_special_tokens=False))


def _around_a_reply(processor: Any) -> tuple[str, int]:
    """What the chat template puts between its cue and a reply, and the token that ends one."""
    asked, replied = (
        {"role": role, "content": [{"type": "text", "text": text}]}
        for role, text in (("user", "?"), ("assistant", _MARKER))
    )
    cue = processor.apply_chat_template([asked], add_generation_prompt=True)
    before, _, after = processor.apply_chat_template([asked, replied]).partition(_MARKER)
    if not (before.startswith(cue) and after.strip()):
        raise SetupError("This model's chat template does not mark where a reply starts and ends.")
    ending = processor.tokenizer.encode(after.strip(), add_special_tokens=False)
    return before.removeprefix(cue), ending[0]
