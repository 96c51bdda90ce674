"""Builds every prompt, for serving and training alike. Users' and models' text stays text."""

import re
from dataclasses import replace
from functools import lru_cache

from sherlock_infer.core.question import Prompt, Question, Turn
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import Profile
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.schemas.questions import FieldQuestion
from sherlock_infer.schemas.reading import written

_SLOT = re.compile(r"\{(question|draft|critique|evidence|schema|field)\}")
_ANY_PIPE_TOKEN = r"<[|\uff5c][^<>\n]{0,200}[|\uff5c]>"
_ZERO_WIDTH_SPACE = "\u200b"


def direct_prompt(profile: Profile, question: Question, prefill: str = "") -> Prompt:
    prompt = _prompt(profile, question, profile.templates.direct)
    return replace(prompt, prefill=as_plain_text(profile, prefill), guess=profile.guess)


def evidence_prompt(profile: Profile, question: Question, evidence: str) -> Prompt:
    """The plain question, after the text that was read from the image."""
    template = profile.templates.evidence.replace("{question}", profile.templates.direct)
    return _prompt(profile, question, template, evidence=evidence)


def with_schema(profile: Profile, question: Question, schema: Schema | None) -> Question:
    """Even an engine that enforces a schema does not show the model its names and descriptions."""
    if schema is None:
        return question
    text = _filled(profile.templates.structured, question=question.text, schema=written(schema))
    return replace(question, text=text.lstrip())


def field_prompt(
    profile: Profile, question: Question, field: FieldQuestion, evidence: str, *, lead: bool
) -> Prompt:
    """`lead` begins the reply, which keeps a small model from running on to the other fields."""
    is_flag = "boolean" in field.types
    lines = [_filled(profile.templates.field, question=question.text, field=field.name)]
    if is_flag:
        lines = [f"{question.text}\nIs this true of it: {field.name}?"]
    lines.append(str(field.schema.get("description", "")))
    if choices := ["yes", "no"] if is_flag else field.choices:
        lines.append(f"Answer with one of: {', '.join(map(str, choices))}.")
    if field.may_be_missing and not is_flag:
        lines.append("Say so if it is not shown.")
    prompt = _asked(
        profile, replace(question, text=" ".join(filter(None, lines)).strip()), evidence
    )
    prefill = f"The {field.name} is" if lead and not is_flag else ""
    return replace(prompt, prefill=as_plain_text(profile, prefill))


def field_json_prompt(
    profile: Profile, question: Question, field: FieldQuestion, evidence: str
) -> Prompt:
    text = _filled(profile.templates.field, question=question.text, field=field.name)
    return _asked(
        profile, with_schema(profile, replace(question, text=text), field.schema), evidence
    )


def correction_prompt(
    profile: Profile, question: Question, draft: str, critique: str = "", evidence: str = ""
) -> Prompt:
    """A fresh last turn that shows the one draft: corrections are not a chat history."""
    template = profile.templates.correction
    if evidence:
        critique = f"{critique}\nThis text was read from the image:\n{evidence}".lstrip()
    if critique:
        template = template.replace("{draft}", "{draft}" + profile.templates.critique_block, 1)
    prompt = _prompt(profile, question, template, draft=draft, critique=critique)
    return replace(prompt, guess=draft)


def verifier_prompt(profile: Profile, question: Question, draft: str) -> Prompt:
    return _prompt(profile, question, profile.templates.verifier, draft=draft)


def critic_prompt(profile: Profile, question: Question, draft: str) -> Prompt:
    return _prompt(profile, question, profile.templates.critic, draft=draft)


def check_image_count(profile: Profile, images: int) -> None:
    if profile.max_images is not None and images > profile.max_images:
        raise InputError(
            f"The request has {images} images, and this model takes at most {profile.max_images}.",
            code="too_many_images",
            param="images",
        )


def as_plain_text(profile: Profile, text: str) -> str:
    """Split each control token with an invisible character, so that no tokenizer reads it."""
    text = _token_starts(profile.control_tokens).sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.


def _asked(profile: Profile, question: Question, evidence: str) -> Prompt:
    if not evidence:
        return direct_prompt(profile, question)
    return replace(evidence_prompt(profile, question, evidence), guess=evidence)


def _filled(template: str, **slots: str) -> str:
    """In one pass, so that braces inside a question or draft are never taken for slots."""
    return _SLOT.sub(lambda slot: slots.get(slot[1], slot[0]), template)


def _prompt(profile: Profile, question: Question, template: str, **slots: str) -> Prompt:
    empty = dict.fromkeys(("draft", "critique", "evidence"), "")
    text = _filled(template, question=question.text, **empty | slots)
    turns = [*question.history, Turn("user", text, question.images)]
    if not profile.system_turn and any(turn.images for turn in turns):
        turns = fold_system_turns(turns)
    return Prompt(tuple(replace(turn, text=as_plain_text(profile, turn.text)) for turn in turns))


def fold_system_turns(turns: list[Turn]) -> list[Turn]:
    instructions = [turn.text for turn in turns if turn.role == "system"]
    rest = [turn for turn in turns if turn.role != "system"]
    first = next(index for index, turn in enumerate(rest) if turn.role == "user")
    rest[first] = replace(rest[first], text="\n\n".join([*instructions, rest[first].text]))
    return rest


@lru_cache(maxsize=32)
def _token_starts(control_tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Matches the first character of each control token, overlapping ones too."""
    tokens = [re.escape(token).replace(r"\*", r"\w{1,32}") for token in control_tokens if token]
    starts = re.escape("".join({"<", *(token[:1] for token in control_tokens)}))
    return re.compile(rf"(?=[{starts}])(?={'|'.join([_ANY_PIPE_TOKEN, *tokens])}).", re.DOTALL)
