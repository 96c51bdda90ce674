"""The English wordings that tell a quotation from an answer that is seen, counted or worked out."""

import re

from sherlock_infer.answers.notation import words

_LARGEST_COUNT = 20
_COLOUR = (
    "red|orange|yellow|green|blue|purple|violet|pink|brown|black|white|gr[ae]y|beige|gold|silver"
    "|navy|teal|cyan|magenta|maroon|tan|cream"
)
_COMMON = frozenset(
    "what which when where much many this that these those there does with from give have image "  # noqa: SIM905
    "picture photo shown show about answer single word number value please tell exactly their the "
    "and how for are was has its who you can per did".split()
)


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


YES_OR_NO = _cue(r"(?:yes|no|true|false)(?:\s*$|[,.!;:])")
NEVER_PRINTED = _cue(
    rf"(?:(?:light|dark|and|{_COLOUR})\W*)+|n/?a|none|null|nothing|unknown|unclear|not \w+"
)
OPENS_SENTENCE = _cue(r"(?:the|this|that|there|these|they|based|about|total)\b")
ASKS_FOR_COLOUR = _cue(r"\b(?:what|which)(?:'s| is| are)?(?: the)? colou?rs?\b")
ASKS_FOR_COUNT = _cue(r"\bhow many\b|\bthe number of\b|\bcount\b")
NAMES_A_COUNT = _cue(r"\b(?:count|number of|num|n|quantity|qty)\b")
ASKS_FOR_NAME = _cue(
    r"\b(?:names?d?|called|title|heading|brand|company|vendor|merchant|store|shop|author|address)\b"
)
ASKS_FOR_CODE = _cue(
    r"\b(?:number(?! of)|code|plate|serial|id|reference|phone|e-?mail|url|website)\b"
)
_ASKS_TO_READ = _cue(
    r"\b(?:written|printed|says?|reads?|spell\w*|transcribe|what (?:is the )?(?:text|word))"
)
_ASKS_ABOUT_TEXT = _cue(r"\b(?:translat\w+|language|means?|font|why|where|summari[sz]e)\b")
WORKED_OUT = _cue(
    r"\b(?:sum|add(?:ed|ing|s)?|plus|minus|subtract\w*|deduct\w*|differences?|gap|average|mean|"
    r"median|ratio|product of|multipl\w+|divid\w+|how many times|twice|half of|combined|"
    r"(?:al)?together|in all|in total|calculat\w+|comput\w+|solve|convert\w*|estimate\w*|"
    r"approximately|roughly|(?:about|around) \W?\d|"
    r"(?:increase|decrease|change)d? (?:by|from|between)|"
    r"by how|would (?:be|it|i)|how (?:many|much) (?:\w+ )?(?:more|less|fewer|\w+er than))\b"
    r"|\d ?[+*=\u00d7] ?\W?\d|\b(?:with|after) an? \d+ ?%"
)


def asks_for_words(question: str) -> bool:
    return bool(_ASKS_TO_READ.search(question)) and not _ASKS_ABOUT_TEXT.search(question)


def labels(text: str, question: str) -> bool:
    """Whether the text has a word of the question that may label its answer."""
    asked = {word.removesuffix("s") for word in words(question) if word not in _COMMON}
    return any(len(word) > 2 and word.removesuffix("s") in asked for word in words(text))


def is_small(number: str) -> bool:
    return number.isdecimal() and len(number) < 3 and int(number) <= _LARGEST_COUNT
