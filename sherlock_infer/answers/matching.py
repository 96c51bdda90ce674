"""Finds the answer that a response commits to, and compares responses with each other."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sherlock_infer.answers import prose
from sherlock_infer.answers.echoes import without_echo
from sherlock_infer.answers.notation import trimmed, without_markup
from sherlock_infer.answers.options import options_in, read_option
from sherlock_infer.answers.quantities import NUMBER
from sherlock_infer.answers.thinking import BOX_TOKENS, split_thinking, without_box_tokens
from sherlock_infer.answers.values import LONGEST_PHRASE, is_quantity, read_json, same_value

_READ_AT_EACH_END = 2000
"""Characters. Answers open or close a response, and this runs on the server's event loop."""
_SHORT_ANSWER_WORDS = 8
_SHORT_ANSWER_CHARACTERS = 120
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.,:\n] ?)(?:is|are|was|were|do|does|did|has|have|can|will) (?![^?]{0,300} or )"
    r"|yes or no|true or false",
    re.IGNORECASE,
)
_POLITE_REQUEST = re.compile(r"(?i)\b(?:can|could|will|do) you\b")
_ASKS_MORE = re.compile(r"(?i)(?:\band|\?|\bif so),? (?:by |if so,? )?(?:how|wh(?:at|ich|o|e))")
_ASKS_FOR_PROSE = re.compile(r"(?i)(?:please )?(?:describe|explain|summari[sz]e)\b")
_REMARK = re.compile(r", (?:which|as|because|according to|up from|down from) \D*$")


class _Reading(NamedTuple):
    answer: str | None
    data: object
    wording: list[str]


def same_answer(first: str, second: str, question: str = "") -> bool:
    """Whether two responses commit to the same. `question` supplies any lettered options."""
    return first == second or _agree(_read(first, question), _read(second, question), question)


def group_answers(answers: Sequence[str], question: str = "") -> list[list[int]]:
    """Indices grouped for a vote, in order of first appearance. All in a group are the same.

    Sameness does not chain: "5" is both "5 cm" and "5 m". Such an answer joins the larger of the
    two groups, and neither if they tie.
    """
    read = {text: _read(text, question) for text in sorted(set(answers))}
    alike = {
        a: frozenset(b for b in read if a == b or _agree(read[a], read[b], question)) for a in read
    }
    groups: list[list[int]] = []
    for kind in sorted(dict.fromkeys(alike.values()), key=len):  # The least ambiguous go first.
        members = [index for index, answer in enumerate(answers) if alike[answer] == kind]
        fitting = [group for group in groups if all(answers[index] in kind for index in group)]
        largest = [group for group in fitting if len(group) == max(map(len, fitting))]
        if len(largest) == 1:
            largest[0] += members
        else:
            groups.append(members)
    return sorted(map(sorted, groups))


def is_refusal(text: str) -> bool:
    """Whether a response declines to answer, or says that it cannot tell."""
    return prose.refuses(plain(visible(text)))


def final_answer(text: str, question: str = "") -> str | None:
    """The short answer that a text commits to. None for prose, refusals and small talk."""
    text = visible(text)
    fenced = text.split("```")
    data = fenced[1].removeprefix("json").strip() if len(fenced) == 3 else text
    return _short_answer(_ends(text), _ends(question)) if read_json(data) is None else data


@lru_cache(maxsize=256)  # A vote compares each sample with every other.
def _short_answer(text: str, question: str) -> str | None:
    text, question = without_markup(text), without_markup(question)
    if (options := options_in(question)) and (letter := read_option(text, question, options)):
        return letter
    if prose.refuses(text):
        return None
    is_closed = _ASKS_YES_OR_NO.search(question) and not _ASKS_MORE.search(question)
    if _POLITE_REQUEST.search(question) and re.search(r'[\d"]|[a-z] [A-Z]\w', text):
        is_closed, text = False, re.sub(r"(?i)^yes\b\W*", "", text)
    if is_closed and (word := prose.read_yes_or_no(text, question)):
        return word
    phrase = _committing_phrase(text, question)
    if len(phrase) > LONGEST_PHRASE:
        return None
    answer = without_echo(_REMARK.sub("", phrase), question)
    length = sum(word.islower() for word in answer.split())  # Names and figures may run longer.
    is_short = length <= (2 if _ASKS_FOR_PROSE.match(question) else _SHORT_ANSWER_WORDS)
    return answer if is_short and 0 < len(answer) <= _SHORT_ANSWER_CHARACTERS else None


def visible(text: str) -> str:
    """The response without its thinking, or only what it put between box tokens."""
    response = split_thinking(text)[1]
    boxes = [each.partition(BOX_TOKENS[1])[0] for each in response.split(BOX_TOKENS[0])[1:]]
    return (", ".join(dict.fromkeys(boxes)) or without_box_tokens(response)).strip()


def plain(text: str) -> str:
    return without_markup(_ends(text))


def _read(text: str, question: str) -> _Reading:
    answer = final_answer(text, question)
    return _Reading(answer, read_json(answer or ""), trimmed(visible(text)).casefold().split())


def _agree(one: _Reading, other: _Reading, question: str) -> bool:
    if one.answer is None or other.answer is None:
        return bool(one.wording) and one.wording == other.wording
    if one.data is not None and other.data is not None:
        return one.data == other.data
    if isinstance(one.data, dict) or isinstance(other.data, dict):
        return False
    return same_value(one.answer, other.answer, _ends(question))


def _committing_phrase(text: str, question: str) -> str:
    """A stated answer or a conclusion stands for the reasoning before it. Else all of it counts."""
    if stated := prose.stated_answers(text):
        is_list = len(re.findall(r"(?im)^\W*(?:Q?\d+|[a-z])[.):]\W*answer\b", text)) > 1
        return "\n".join(reversed(stated)) if is_list else stated[0]
    said = prose.statements(text)
    if said and not _ASKS_MORE.search(question):
        with_numbers = [each for each in said if NUMBER.search(each)]
        is_relevant = NUMBER.search(said[-1]) or re.search(
            r" (?:is|are|was|were) | [A-Z]", said[-1]
        )
        is_last_item = said[-1].casefold().startswith("finally")
        if prose.CONCLUSION.match(said[-1]) and is_relevant and not is_last_item:
            said = said[-1:]
        elif len(with_numbers) == 1 and re.search(
            r"(?i)\bhow (?:many|much)\b(?! \w+ and )", question
        ):
            said = with_numbers
        worked, _, result = said[0].rpartition("=")
        is_one_sum = re.search(r"\d[ )%]*$", worked) and not re.search("=.*(?:, |;| and )", worked)
        if len(said) == 1 and is_one_sum and is_quantity(result):
            return result
    is_prose = len(said) > 1 and len(re.findall(r"\b[a-z]+", " ".join(said))) > _SHORT_ANSWER_WORDS
    return "" if is_prose else "\n".join(said)


def _ends(text: str) -> str:
    if len(text) <= 2 * _READ_AT_EACH_END:
        return text
    return f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
