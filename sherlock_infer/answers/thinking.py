"""Separates a reasoning model's thinking from its response."""

import re

OPEN_THINKING, CLOSE_THINKING = "<think>", "</think>"
"""Engines put these around thinking that a server sends in a field of its own."""
OPENING_TAGS = (OPEN_THINKING, "<thinking>", "[THINK]", "\u25c1think\u25b7")
CLOSING_TAGS = (CLOSE_THINKING, "</thinking>", "[/THINK]", "\u25c1/think\u25b7")
BOX_TOKENS = ("<|begin_of_box|>", "<|end_of_box|>")

_OPENING = re.compile(rf"\s*(?:{'|'.join(map(re.escape, OPENING_TAGS))})")
_CLOSING = re.compile("|".join(map(re.escape, CLOSING_TAGS)))


def thinking_span(text: str) -> tuple[int, int, int]:
    """Where the thinking starts and ends, and where the response starts.

    A chat template may open the thinking itself, so that only the closing tag is written. Thinking
    that is never closed leaves no response. Tags that a response only quotes are left in it.
    """
    opening, closing = _OPENING.match(text), _CLOSING.search(text)
    if opening:
        return (opening.end(), *(closing.span() if closing else (len(text), len(text))))
    if closing is None:
        return 0, 0, 0
    before = text[: closing.start()]
    is_quoted = before.endswith(("`", '"', "'")) and text[closing.end() :].startswith(before[-1])
    if is_quoted or any(tag in before for tag in OPENING_TAGS):
        return 0, 0, 0
    return (0, *closing.span())


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking, and the response."""
    start, end, response = thinking_span(text)
    return text[start:end].strip(), text[response:].strip()


def without_box_tokens(text: str) -> str:
    for token in BOX_TOKENS:
        text = text.replace(token, "")
    return text
