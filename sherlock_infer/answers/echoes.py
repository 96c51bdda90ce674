"""Takes off a sentence the words that only repeat its question."""

import re
from functools import lru_cache

from sherlock_infer.answers.notation import trimmed, words
from sherlock_infer.answers.quantities import NUMBER

_LINKS = {":", "is", "are", "was", "were", "be", "has", "have", "had", "equals", "shows", "it's"}
FILLER = _LINKS.union(
    "a an the of in on at to for by with do does did will would there this that it its they he she "  # noqa: SIM905
    "so therefore thus hence based according shown image picture photo chart graph figure".split()
)
_FRAME = FILLER.union(
    "i we can see seen reads says contains visible printed appears total name called about "  # noqa: SIM905
    "cost costs due "
    "approximately value amount number looking sure room scene receipt document page ,".split()
)
_PAST = {"sold": "sell", "bought": "buy", "paid": "pay", "spent": "spend", "made": "make"}
_TOKEN = re.compile(
    r"(?:(?:(?:more|less|fewer)[ ]than|at[ ]least|at[ ]most|over|under|above|below)[ ])?"
    rf"(?:{NUMBER.pattern})(?![-/]\w)|\w+(?:[-'./:]\w+)*|\S",
    NUMBER.flags,
)
_RELATION = re.compile(r"\b(?:left|right|front|top|behind|above|below|under|over|inside|than)\b")
_CONTRASTED = re.compile(
    r"\b(?:\w+, ){0,9}(?:\w+ )?\w+,? (?:or|vs\.?|versus) (?:the |an? )\w+(?: \w+)?"
    r"|\b(?:\w+, ){0,9}\w+,? (?:or|and|vs\.?) (?!how|wh|by how)(?:the )?\w+|(?<=:)[^\n:;]{0,80};.*"
)
"""What a question offers as alternatives. To name one of them is to answer, not to repeat."""


def without_echo(sentence: str, question: str) -> str:
    """`South` from "The South region sold the most", asked which region sold the most."""
    sentence = trimmed(sentence)
    tokens = list(_TOKEN.finditer(sentence))
    said = [token[0].casefold() for token in tokens]
    repeats = _repeats(tokens, question)
    own = [place for place, is_repeated in enumerate(repeats) if not is_repeated]
    if not own:
        return sentence
    first, last = own[0], own[-1]
    if _is_turned_round(said, first, last, question):
        return sentence
    numbers = [place for place in own if NUMBER.search(tokens[place][0])]
    while first and _modifies(said[first - 1], tokens[first][0], question):
        first -= 1
    if last in numbers and (len(numbers) > 1 or not first) and last + 1 < len(said):
        last += said[last + 1] not in _FRAME  # What is counted: "3 cats", "3 cats and 2 dogs".
    start, end = tokens[first].start(), tokens[last].end()
    if (
        len(own) > 1 and numbers == own[-1:] and "\n" not in sentence
    ):  # "South sold the most, with 67"
        gap = said[own[-2] + 1 : own[-1]]
        if gap and gap[-1] not in ("by", "to"):
            name = sentence[start : tokens[own[-2]].end()]
            return f"{trimmed(name)}, {sentence[tokens[own[-1]].start() : end]}"
    return trimmed(sentence[start:end])


def _is_turned_round(said: list[str], first: int, last: int, question: str) -> bool:
    """Asked where the cat is from the dog, "The dog is left of the cat" does not say "left"."""
    asked = [word for word in words(question) if word not in _FRAME]
    before, after = (
        [asked.index(w) for w in part if w in asked] for part in (said[:first], said[last + 1 :])
    )
    is_relation = _RELATION.search(" ".join(said[first : last + 2]))
    return bool(is_relation and before and after) and before[0] > after[-1]


def _repeats(tokens: list[re.Match[str]], question: str) -> list[bool]:
    """For each token, whether the question or the grammar of a sentence accounts for it."""
    asked, stems, contrasted = _vocabulary(question)
    said = [token[0].casefold() for token in tokens]
    subject = next((said[:place] for place, word in enumerate(said) if word in _LINKS), [])
    repeats = []
    for place, (token, word) in enumerate(zip(tokens, said, strict=True)):
        before = said[place - 1] if place else "is"
        if word in contrasted:  # Unless all are named: "The gap between North and South is 5".
            repeats.append(place < len(subject) and contrasted.issubset(subject))
        elif re.search(r"\d", word) or NUMBER.fullmatch(word):
            is_given = before.isalpha() and before not in {*_LINKS, "to", "and", "or"}
            repeats.append(token[0] in asked and is_given)
        elif place and token[0] != word and word != "i" and before != ",":
            repeats.append(token[0] in asked and len(word) > 1)  # A capital marks a name.
        elif word in ("and", "or"):
            repeats.append(place < len(subject))
        else:
            repeats.append(word in _FRAME or _stem(word.removesuffix("'s")) in stems)
    return repeats


@lru_cache(maxsize=64)
def _vocabulary(question: str) -> tuple[set[str], set[str], set[str]]:
    """The question's tokens as written, their stems, and the words of its alternatives."""
    contrasted = set(words(" ".join(_CONTRASTED.findall(question)))) - FILLER
    asked = {token[0] for token in _TOKEN.finditer(question)}
    return asked, set(map(_stem, words(question))), contrasted


def _modifies(word: str, following: str, question: str) -> bool:
    """Whether a repeated word belongs to the answer after it: "coffee cup", "on the box"."""
    if NUMBER.match(following) or following[0].isdigit():
        return word == "to"
    if word in ("on", "to", "the"):
        return following.islower()
    is_kind = re.search(rf"(?i)\b(?:which|what) {re.escape(word)}\b", question)
    return not (word in _FRAME or is_kind or following in "\"'")


def _stem(word: str) -> str:
    word = _PAST.get(word, word)
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word.replace("colour", "color"))
