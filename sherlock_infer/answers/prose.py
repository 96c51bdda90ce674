"""Finds the answer in a response that is written in sentences."""

import re

from sherlock_infer.answers.echoes import FILLER
from sherlock_infer.answers.notation import BOXED, trimmed, words
from sherlock_infer.answers.quantities import NUMBER
from sherlock_infer.answers.values import is_quantity

_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?i:st|dr|mr|ms|co|rs)\.)(?<!\b(?i:mrs|sdn)\.)"
    r"(?!(?<=\.) [a-z]{2}|(?<=\b[A-Z][a-z]{2}\.) \d|(?<=\d\.) [^\W\d]+ \d{4}\W?$)\s+|[\n\u3002]+"
)
_STATEMENT = re.compile(
    r"(?:\b(?:answer|correct (?:option|choice))(?: (?:letter|option|choice))?"
    r"(?: to (?:the|this|your) (?:question|problem))? (?:is|would be|will be)\b:?"
    r"|(?<!the )\b(?:answer|correct option) ?:|<answer>|答案[是为為:]:?|故选:?"
    r"|\b(?:antwort|lösung|réponse|respuesta|resposta|risposta|antwoord|ответ|odpowiedź|cevap"
    r"|jawaban)(?: (?:corr[a-z]+|finale?))?(?: (?:ist|lautet|est|es|é|è|is)\b:?| ?:)(?: la\b)?"
    r"|(?:正解|答え|回答|解答)[は:]|(?:정답|답)[은:])"
    r"\s{0,9}(?=((?:[-*] [^\n]{1,99}\n){0,20}[^\n]{1,300}))",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:I|we)(?:'m| am| are)? (?:\w+ly )?(?:can ?not|can't|could ?not|couldn't|won't|unable to"
    r"|not able to|not sure|not certain|(?:do not|don't) (?:know|have (?:enough|access|the)))\b"
    r"|\b(?:cannot|can't|can not) be (?:determined|answered|read|seen)|^(?:cannot|can't) \w+"
    r"|\b(?:impossible|not possible|unable|hard|difficult|no way) to "
    r"(?:tell|say|know|determine|answer|read|count|see)|\bit(?: is|'s) (?:unclear|not clear)"
    r"|\btoo (?:blurry|blurred|dark|small) to (?:tell|read|see|count)|\bno way of knowing"
    r"|\b(?:not enough|insufficient) information|does(?: not|n't) (?:provide|specify)\b"
    r"|\bich (?:kann|weiß)\b.{0,60}\bnicht|\bje ne (?:peux|sais)|\bno (?:puedo|lo sé)|\bnão posso"
    r"|无法|不知道|[わ分]かりません|できません",
    re.IGNORECASE,
)
_GUESS = re.compile(r"\b(?:but|however),? (?:it|there|I (?:think|count|believe|estimate))\b", re.I)
_SMALL_TALK = re.compile(
    r"(?:hello|hi|hey|good (?:morning|afternoon|evening)|thanks|thank you|you're welcome|sure|of "
    r"course|certainly|(?:I'm |I am )?sorry)(?: there)?(?:[.!]*$|, (?=how|what|I can help))"
    r"|(?:how|what) (?:can|may) I\b|let me know"
    r"|I(?:'m| am) (?:here to|happy to|an? (?:AI|assistant))|I hope this",
    re.IGNORECASE,
)
CONCLUSION = re.compile(r"(?:so|therefore|thus|hence|in conclusion|in total|finally)\b", re.I)
_BEFORE_RESULT = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals|total of|get|gives(?: us)?)|[=≈])"
    r"(?: (?:about|approximately|around|only))?:? ?$"
)
_NOT_ANSWERS = re.compile(
    r"^\d{1,2}[.)] |\b(?:the|last|this|that|each|no) one\b|\bone of\b"
    r"|(?<![\d.])[\d.]{1,20}(?:-| or | to )[\d.]{1,20}|\(\d+,\d{3}\S*"
    r"|\b(?:not|(?:more|less|fewer) than|at least|at most) \$?[\d.,]+"
    r"|\b\d{1,3} (?:hours?|h|minutes?|min|feet|ft|years?|lbs?) (?:and )?\d+"
)
"""A step's number, the pronoun "one", a range, a loss, a denial, a bound, 2 hours 30 minutes."""
_YES_OR_NO = re.compile(
    r"\W{0,4}(?:it is )?(yes|no|true|false)\b(?: ?[^\w\s-]| - |\s*$|\n)", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n't\b", re.IGNORECASE)
_DOUBT = re.compile(r"\b(?:whether|if|determine|unclear|sorry)\b|\?", re.IGNORECASE)


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def statements(text: str) -> list[str]:
    """The sentences that could hold an answer: no greeting, question or refusal."""
    return [
        each
        for each in sentences(text)
        if not (each.endswith("?") or _SMALL_TALK.match(each) or _declines(each))
    ]


def stated_answers(text: str) -> list[str]:
    """What follows each "the answer is", and what is boxed: the last five, the last first."""
    found = {match.start(): match[1] for match in _STATEMENT.finditer(text)}
    for line in re.finditer(".+", text):
        if boxes := list(BOXED.finditer(text, *line.span())):  # Boxes side by side are one answer.
            last = BOXED.findall(sentences(text[line.start() : boxes[-1].end()])[-1])
            found[boxes[-1].start()] = ", ".join(dict.fromkeys(last or [boxes[-1][1]]))
    phrases = [BOXED.sub(r"\1", found[start]) for start in sorted(found)[:-6:-1]]
    phrases = [re.sub(r"^[-*] |\n[-*](?= )|</.*|です.*|입니다.*", "", each) for each in phrases]
    return [
        phrase for each in phrases for first in sentences(each)[:1] if (phrase := trimmed(first))
    ]


def refuses(text: str) -> bool:
    """Whether it opens or concludes by declining, and gives no answer all the same."""
    said = [each for each in sentences(text) if not _SMALL_TALK.match(each)]
    decisive = said[:1] + [each for each in said if CONCLUSION.match(each)]
    if not decisive or not _declines(decisive[-1]) or _GUESS.search(text):
        return False
    return all(each in decisive[-1] for each in stated_answers(text))


def _declines(sentence: str) -> bool:
    refusal = _REFUSAL.search(sentence)
    if refusal is None or _YES_OR_NO.match(sentence) or _GUESS.search(sentence):
        return False
    return not re.search(r"\d.*\b(?:but|though|although)\b", sentence[: refusal.start()])


def rambles(text: str) -> bool:
    """Whether it mentions several numbers, and presents none as its answer or conclusion."""
    concludes = stated_answers(text) or any(map(CONCLUSION.match, sentences(text)))
    return not concludes and len(NUMBER.findall(text)) > 3


def likely_sentences(text: str, question: str) -> list[str]:
    """The sentences, first those that draw a conclusion or echo the question, late before early."""
    asked = set(words(question)) - FILLER

    def promise(sentence: str) -> float:
        echo = len(asked.intersection(words(sentence))) / max(len(asked), 1)
        return echo + 0.5 * bool(CONCLUSION.match(sentence))

    return sorted(statements(text), key=promise)[::-1]


def read_number(text: str, question: str) -> str | None:
    """The number that a response gives to a question that asks for one."""
    given = {number[0] for number in NUMBER.finditer(question)}
    for sentence in [*stated_answers(text), *likely_sentences(text, question)]:
        result = trimmed(re.split("[=≈]", sentence)[-1])
        if is_quantity(result):
            return result
        numbers = list(NUMBER.finditer(_NOT_ANSWERS.sub("", sentence)))
        results = [number for number in numbers if _is_result(number)]
        new = [number for number in numbers if number[0] not in given]
        if best := [n for n in results if n in new][-1:] or results[-1:] or new[:1]:
            return best[0][0]
    return None


def read_yes_or_no(text: str, question: str = "") -> str | None:
    """Said outright, or by repeating the question as a statement, with or without a "not"."""
    said = statements(text)
    for phrase in [*stated_answers(text), *said[:1], *said[:0:-1]]:
        concluding = CONCLUSION.match(phrase)
        if word := _YES_OR_NO.match(phrase, concluding.end() if concluding else 0):
            return "yes" if word[1].lower() in ("yes", "true") else "no"
    asked = [each for each in sentences(question) if each.endswith("?")]
    claim = [word for each in asked[-1:] for word in words(each) if word not in FILLER]
    for sentence in reversed(said):
        remaining = iter(words(sentence))
        if claim and all(word in remaining for word in claim) and not _DOUBT.search(sentence):
            denied = len(_NEGATION.findall(sentence)) > len(_NEGATION.findall(asked[-1]))
            return "no" if denied else "yes"
    return None


def _is_result(number: re.Match[str]) -> bool:
    start = number.start()
    return _BEFORE_RESULT.search(number.string, max(0, start - 30), start) is not None
