"""Takes Markdown and LaTeX off a text, and reduces a phrase to what its spelling cannot change."""

import re
import unicodedata

_GROUP = r"\{((?:[^{}]|\{[^{}]{0,80}\}){0,200})\}"
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴-⁹]+")
_SYMBOLS = {
    "pi": "π", "times": "×", "cdot": "×", "div": "/", "approx": "≈", "degree": "°", "circ": "°",  # noqa: RUF001
    "left": "", "right": "", "quad": " ", "displaystyle": "",
}  # fmt: skip
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[\u2010-\u2013\u2212]", "-"),
        ("\u2044", "/"),
        ("[\u2018\u2019]", "'"),
        ("[\u201c\u201d]", '"'),
        (r"```[a-z]*\n|\*\*|`|\\[()\[\]!]|\u200b|\r", ""),
        (r"\\[,;: ]|~", " "),
        (r"\\([%$&])", r"\1"),
        (r"\{,\}", ","),
        (r"\^\{?\\circ\}?", "°"),
        *((rf"\\{command}(?![a-z])", symbol) for command, symbol in _SYMBOLS.items()),
        (rf"\\(?:text(?:bf|it)?|math(?:rm|bf)|mbox)\s?{_GROUP}", r"\1"),
        (rf"(?:\\sqrt|√)\s?{_GROUP}", r"√(\1)"),
        (r"\\?sqrt\s?(?=[\d(])", "√"),
        (r"(\d) ?\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}", r"\1 \2/\3"),
        (rf"\\[dt]?frac\s?{_GROUP}\s?{_GROUP}", r"(\1)/(\2)"),
        (r"\\[dt]?frac(\d)(\d)", r"\1/\2"),
        (rf"\^{_GROUP}", r"^(\1)"),
        (r"(?<=[√/^])\((-?[\w.]{1,20})\)|\((-?[\w.]{1,20})\)(?=/)", r"\1\2"),
        (r"(?s)(?<!\w)\$([^$]{1,300})\$(?! ?\d)", r"\1"),
    ]
]
BOXED = re.compile(rf"\\(?:boxed|fbox)\s?{_GROUP}")
_IGNORED = re.compile(
    r"^(?:the|an?) (?=[^\W\d]{2})|(?<=[^\W\d]{2})-(?=[^\W\d]{2})|[\"']|(?<!\d) | (?!\d)"
)


def without_markup(text: str) -> str:
    text = _SUPERSCRIPTS.sub(r"^\g<0>", text)  # NFKC alone would make 10² into 102.
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text).replace("º", "°").replace("$$", "")
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def trimmed(phrase: str) -> str:
    """Without the punctuation around it, but with brackets that belong to its content."""
    phrase = phrase.strip().lstrip(":\"'*_\u201c").rstrip(" \n.,;:!\"'*_\u3002\u201d").strip()
    # Round brackets around digits make a loss, a point or an open interval.
    wrapped = re.fullmatch(r"\([^()\[\]\d]*\)|\[[^()\[\]]*\]", phrase)
    return phrase[1:-1].strip() if wrapped else phrase


def folded(phrase: str) -> str:
    """Case, spacing, quotes, hyphens and a leading article do not make another answer."""
    plain = " ".join(trimmed(phrase).casefold().split())
    return _IGNORED.sub("", plain)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
