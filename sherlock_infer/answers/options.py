"""Lettered options: finds them in a question, and finds which one a response chose."""

import re

from sherlock_infer.answers import prose
from sherlock_infer.answers.echoes import without_echo
from sherlock_infer.answers.notation import folded, trimmed
from sherlock_infer.answers.values import is_quantity, same_value

_LABEL = re.compile(r"(?<!\S)(?:\(([A-Z])\)|([A-Z])[.):](?=\s))")
_OPENING_LETTER = re.compile(
    r"(?:(?i:option|choice) )?"
    r"(?:\(([A-Za-z])\)|([A-Z])(?:[.):,]|$|\n| [-(]| (?:because|is)\b)|([a-z])$)"
)
_NAMED_LETTER = re.compile(r"(?<!not )(?:(?<![\w)])\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b)")
_SEVERAL = re.compile(r"\(?[A-Z]\)?(?:,| or| and| &|/) ?\(?[A-Z]\b(?! (?!or|and)[a-z])")


def options_in(question: str) -> dict[str, str]:
    """The last run of labels that goes A, B, C..., with the rest of each label's line."""
    run: list[re.Match[str]] = []
    labels = run
    found = list(_LABEL.finditer(question))
    # Where options have a line each, "vitamin B." within a line is no label.
    listed = [label for label in found if question[label.start() - 1 : label.start()] in "\n"]
    for label in listed if len(listed) > 1 else found:
        letter = label[1] or label[2]
        step = ord(letter) - (ord(run[-1][1] or run[-1][2]) if run else ord("A") - 1)
        if step == 1 or (len(listed) > 1 and step in (2, 3)):  # A list may have lost an option.
            run.append(label)
        elif letter == "A":
            run = [label]
        if len(run) > 1:
            labels = run
    if len(labels) < 2:
        return {}
    ends = [label.start() for label in labels[1:]] + [len(question)]
    return {
        label[1] or label[2]: trimmed(question[label.end() : end].strip().partition("\n")[0])
        for label, end in zip(labels, ends, strict=True)
    }


def read_option(text: str, question: str, options: dict[str, str]) -> str | None:
    """The chosen letter. A response that names several options, or none, has not chosen."""
    stated = prose.stated_answers(text)
    for phrase in [*stated, trimmed(text)]:
        is_text = len(phrase) > 4 and phrase in options.values()  # "C. elegans" has no label.
        opening = None if is_text else _opening_letter(phrase, options)
        if letter := opening or _equal_option(phrase, options):
            return letter
    if prose.refuses(text) or any(_SEVERAL.match(phrase) for phrase in stated[:1]):
        return None
    if {folded(option) for option in options.values()} >= {"yes", "no"}:
        word = prose.read_yes_or_no(text, question)
        return _equal_option(word, options) if word else _only(_letters(text), options)
    stem = question[: question.rfind(next(iter(options.values())))]
    for phrase in [*stated, *prose.likely_sentences(text, stem)[:3], text]:
        if letter := _only(_letters(phrase), options) or _only(
            _mentioned(phrase, stem, options), options
        ):
            return letter
    return None


def _opening_letter(phrase: str, options: dict[str, str]) -> str | None:
    label = _OPENING_LETTER.match(phrase)
    if label is None or _SEVERAL.match(phrase) or len(options_in(phrase)) > 2:
        return None
    return _only({"".join(label.groups("")).upper()}, options)


def _equal_option(phrase: str, options: dict[str, str]) -> str | None:
    if len(phrase) > 40 + max(map(len, options.values())):
        return None
    exact = [letter for letter, text in options.items() if text and text == phrase]
    equal = {letter for letter, text in options.items() if text and same_value(phrase, text)}
    is_repeated = len({options[letter] for letter in equal}) == 1
    return min(exact or equal) if exact or is_repeated else None


def _letters(phrase: str) -> set[str]:
    return {label[1] or label[2] for label in _NAMED_LETTER.finditer(phrase)}


def _mentioned(phrase: str, stem: str, options: dict[str, str]) -> set[str]:
    """Options whose text is in the phrase. "Dark red" is not a mention of "red"."""
    if letter := _equal_option(without_echo(phrase, stem), options):
        return {letter}
    if all(is_quantity(text) for text in options.values()):
        number = prose.read_number(phrase, stem)
        return {letter for letter, text in options.items() if number and same_value(number, text)}
    found, texts = set(), options.values()
    for letter, text in sorted(options.items(), key=lambda option: -len(option[1])):
        has_twin = any(other != text and folded(other) == folded(text) for other in texts)
        flags = re.NOFLAG if len(text) < 2 or has_twin else re.IGNORECASE
        pattern = rf"(?<![\w.])(?<!not ){re.escape(text)}s?(?!\w|\.\d)"
        if text and re.search(pattern, phrase, flags):
            phrase = re.sub(pattern, " ", phrase, flags=flags)
            found.add(letter)
    return found


def _only(letters: set[str], options: dict[str, str]) -> str | None:
    letters = letters & options.keys()
    return letters.pop() if len(letters) == 1 else None
