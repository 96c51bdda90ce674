"""Scores a response against a known answer, which tells what kind of thing to look for."""

import re

from sherlock_infer.answers import prose
from sherlock_infer.answers.dates import TIME, date_pattern
from sherlock_infer.answers.echoes import without_echo
from sherlock_infer.answers.matching import final_answer, plain, visible
from sherlock_infer.answers.notation import trimmed
from sherlock_infer.answers.options import options_in, read_option
from sherlock_infer.answers.quantities import NUMBER
from sherlock_infer.answers.values import LONGEST_PHRASE, is_quantity, read_json, same_value

_LEAD_IN = re.compile(r"^.*? (?:is|are|was|were):? |^(?:on|in|at) ")


def is_right(
    response: str, gold: str, question: str = "", tolerance: float = 0, decimals: int | None = None
) -> bool | None:
    """Whether a response gives the known answer; None if no answer can be read from it.

    A number may be off by the share `tolerance`, or equal when rounded to `decimals`.
    """
    text, asked, answer = (
        plain(visible(response)),
        plain(question),
        final_answer(response, question),
    )
    data, wanted = read_json(answer or ""), read_json(gold.strip())
    if data is not None and wanted is not None and not (tolerance and "{" not in gold):
        return data == wanted
    if isinstance(data, dict):  # An object with one field is as good as that field.
        if len(data) != 1:
            return False
        text = answer = trimmed(plain(answer or "").strip("{}").partition(":")[2])
    gold, options = trimmed(plain(gold)), options_in(asked)
    if options and (letter := read_option(gold, asked, options)):
        chosen = read_option(text, asked, options)
        is_repeated = bool(options[letter]) and options.get(chosen or "") == options[letter]
        return None if chosen is None else chosen == letter or is_repeated
    if same_value(text, gold, asked):
        return True
    if prose.refuses(text):
        return None
    if gold.casefold() in ("yes", "no", "true", "false"):
        word = prose.read_yes_or_no(text, asked)
        return None if word is None else word == prose.read_yes_or_no(gold)
    if is_quantity(gold):
        readings = [answer if _is_bare(answer) else prose.read_number(text, asked) or answer]
    else:
        readings = [answer, *_wordings(text, gold, asked)]
    verdicts = [same_value(each, gold, asked, tolerance, decimals) for each in readings if each]
    return any(verdicts) or (False if readings[0] else None)


def _is_bare(answer: str | None) -> bool:
    """Like "5 cm", "March 2021" or "2 hours 30 minutes", and not a sentence to search."""
    if answer is None or re.search(r"[a-z], |=| \(\D", answer):
        return False
    is_compound = NUMBER.match(answer) and len(NUMBER.findall(answer)) > 1
    return is_quantity(answer) or len(answer.split()) <= (6 if is_compound else 3)


def _wordings(text: str, gold: str, question: str) -> list[str]:
    """Other ways to read the sentence that answers. The gold may share words with the question."""
    said = prose.stated_answers(text) or prose.likely_sentences(text, question)
    if not said or len(said[0]) > LONGEST_PHRASE:
        return []
    short = without_echo(said[0], question)
    wordings = [short, _LEAD_IN.sub("", short, count=1), _LEAD_IN.sub("", said[0], count=1)]
    if not TIME.search(gold):  # A date may be followed by its time.
        wordings.append(TIME.sub("", short).strip().removesuffix(" at"))
    dates = date_pattern().findall(short) if re.search(r"\d", short) else []
    is_plain = not re.search(r"(?i)\b(?:not|or|before|after|until|since)\b|n't", short)
    return wordings + dates if len(dates) == 1 and is_plain else wordings
