"""Reads the four tagged sections, as real models write them: tags dropped, misplaced, repeated."""

import re

NAMES = ("summary", "caption", "reasoning", "conclusion")
OPEN_CONCLUSION = "<CONCLUSION>"
CLOSE_CONCLUSION = "</CONCLUSION>"

_TAG = re.compile(rf"<(/?)({'|'.join(NAMES)})>".upper())
_LOOP = re.compile(rf"(</(?:{'|'.join(NAMES).upper()})>)(?:\s*\1){{2,}}")


def section_spans(text: str) -> dict[str, tuple[int, int]]:
    """Each section runs from its first opening tag to the next tag that follows some text."""
    spans: dict[str, tuple[int, int]] = {}
    tags = list(_TAG.finditer(text))
    ends = [tag.start() for tag in tags[1:]] + [len(text)]
    name = None
    for tag, end in zip(tags, ends, strict=False):
        if not tag[1]:
            name = tag[2].lower()
        body = text[tag.end() : end]
        if name and name not in spans and (body.strip() or (not tag[1] and end == len(text))):
            start = end - len(body.lstrip())
            spans[name] = (start, start + len(body.strip()))
    return spans


def parse_sections(text: str) -> dict[str, str]:
    return {name: text[start:end] for name, (start, end) in section_spans(text).items()}


def answer_span(text: str) -> tuple[int, int]:
    """Where the answer is: the conclusion, or the whole of a response that has none."""
    start = len(text) - len(text.lstrip())
    whole = (start, start + len(text.strip()))
    empty = (len(text), len(text))
    return section_spans(text).get("conclusion", empty if OPEN_CONCLUSION in text else whole)


def read_answer(text: str) -> str:
    start, end = answer_span(text)
    return text[start:end]


def is_looping(tail: str) -> bool:
    """Whether the text repeats a closing tag, which a model then does until its token limit."""
    return _LOOP.search(tail) is not None


def without_loop(text: str) -> str:
    loop = _LOOP.search(text)
    return text[: loop.end(1)] if loop else text
