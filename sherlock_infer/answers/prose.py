"""Finds the answer in a response that is written in sentences."""

import re

from sherlock_infer.answers.notation import BOXED, trimmed, words
from sherlock_infer.answers.quantities import numbers_in, read_quantity

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\bSt\.)(?<!\b[DM]r\.)\s+|[\n\u3002]+")
_STATEMENT = re.compile(
    r"(?:\b(?:answer|correct (?:option|choice))(?: (?:letter|option|choice))?"
    r"(?: to (?:the|this|your) (?:question|problem))? (?:is|would be|will be)\b:?"
    r"|(?<!the )\b(?:answer|correct option) ?:|<answer>|答案[是为:]:?|故选:?)"
    r"\s{0,9}(?=([^\n]{1,300}))",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence|in conclusion|in total|finally)\b", re.I)
_LINK = re.compile(r" (?:is|are|was|were|has|have|had|equals|will be|would be):? ")
_BEFORE_RESULT = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals|total of|get|gives(?: us)?)|[=≈])"
    r"(?: (?:about|approximately|around|only))?:? ?$"
)
_NOT_ANSWERS = re.compile(
    r"^\d{1,2}[.)] |\b(?:the|last|this|that|each|no) one\b|\bone of\b"
    r"|(?<![\d.])[\d.]{1,20}(?:-| or )[\d.]{1,20}"
)
"""A step's number, "one" as a pronoun, a range, a choice of two."""
_YES_OR_NO = re.compile(r"\W{0,4}(yes|no|true|false)\b(?: ?[^\w\s-]| - |\s*$|\n)", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n't\b", re.IGNORECASE)
_DOUBT = re.compile(r"\b(?:whether|if|determine|unclear|sorry)\b|\?", re.IGNORECASE)
_FILLER = frozenset(
    "a an the of in on at to for by with is are was were be do does did has have had there this "  # noqa: SIM905
    "that it its so therefore thus based according shown image picture chart graph figure".split()
)


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def stated_answers(text: str) -> list[str]:
    """What follows each "the answer is", and what is boxed, the last first."""
    found = [*BOXED.finditer(text), *_STATEMENT.finditer(text)]
    found.sort(key=lambda match: -match.start())
    phrases = [BOXED.sub(r"\1", match[1]).partition("</")[0] for match in found]
    return [
        phrase for each in phrases for first in sentences(each)[:1] if (phrase := trimmed(first))
    ]


def rambles(text: str) -> bool:
    """Whether it mentions several numbers, and presents none as its answer or conclusion."""
    concludes = stated_answers(text) or any(map(_CONCLUSION.match, sentences(text)))
    return not concludes and len(list(numbers_in(text))) > 3


def likely_sentences(text: str, question: str) -> list[str]:
    """The sentences, first those that draw a conclusion or echo the question, late before early."""
    asked = set(words(question)) - _FILLER

    def promise(sentence: str) -> float:
        echo = len(asked.intersection(words(sentence))) / max(len(asked), 1)
        return echo + 0.5 * bool(_CONCLUSION.match(sentence))

    said = [sentence for sentence in sentences(text) if not sentence.endswith("?")]
    return sorted(said, key=promise)[::-1]


def without_echo(sentence: str, question: str) -> str:
    """`South` from "The tallest bar is South", where the question spoke of the tallest bar."""
    asked = _FILLER.union(words(question))
    for link in _LINK.finditer(sentence):
        before, after = sentence[: link.start()], sentence[link.end() :]
        echoes = asked.issuperset(words(before)), asked.issuperset(words(after))
        if echoes[0] and (not echoes[1] or len(words(after)) < len(words(before)) - 1):
            return trimmed(after)
        if echoes[1] and set(words(after)) - _FILLER and not _NEGATION.search(after):
            return trimmed(before)
    return trimmed(sentence)


def read_number(text: str, question: str) -> str | None:
    """The number that a response gives to a question that asks for one."""
    given = {number[0] for number in numbers_in(question)}
    for sentence in [*stated_answers(text), *likely_sentences(text, question)]:
        result = trimmed(re.split("[=≈]", sentence)[-1])
        if read_quantity(result):
            return result
        numbers = list(numbers_in(_NOT_ANSWERS.sub("", sentence)))
        results = [number for number in numbers if _is_result(number)]
        new = [number for number in numbers if number[0] not in given]
        if best := [n for n in results if n in new][-1:] or results[-1:] or new[:1]:
            return best[0][0]
    return None


def read_yes_or_no(text: str, question: str = "") -> str | None:
    """Said outright, or by repeating the question as a statement, with or without a "not"."""
    said = sentences(text)
    for phrase in [*stated_answers(text), *said[:1], *said[:0:-1]]:
        concluding = _CONCLUSION.match(phrase)
        if word := _YES_OR_NO.match(phrase, concluding.end() if concluding else 0):
            return "yes" if word[1].lower() in ("yes", "true") else "no"
    asked = [each for each in sentences(question) if each.endswith("?")]
    claim = [word for each in asked[-1:] for word in words(each) if word not in _FILLER]
    for sentence in reversed(said):
        remaining = iter(words(sentence))
        if claim and all(word in remaining for word in claim) and not _DOUBT.search(sentence):
            denied = len(_NEGATION.findall(sentence)) > len(_NEGATION.findall(asked[-1]))
            return "no" if denied else "yes"
    return None


def _is_result(number: re.Match[str]) -> bool:
    start = number.start()
    return _BEFORE_RESULT.search(number.string, max(0, start - 30), start) is not None
