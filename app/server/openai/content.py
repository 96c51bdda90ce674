"""Splits a run into OpenAI's two channels: `content` for the answer, `reasoning` for the work.

Streamed and unstreamed replies are built from the same deltas, so they cannot differ.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sherlock_infer.answers import sections, thinking
from sherlock_infer.core.events import (
    AttemptFinished,
    AttemptStarted,
    Event,
    Found,
    Result,
    Reviewed,
    Text,
)
from sherlock_infer.core.trace import Attempt

Channel = Literal["content", "reasoning"]
Delta = tuple[Channel, str]

_OPENING_TAGS = (*(f"<{name.upper()}>" for name in sections.NAMES), *thinking.OPENING_TAGS)
_THINKING_TAG = re.compile("|".join(map(re.escape, thinking.OPENING_TAGS + thinking.CLOSING_TAGS)))


class Splitter:
    """`is_plain` says that the first attempt will be the answer, unless it has sections or thinks.
    It then goes live, once `wait` seconds have passed."""

    def __init__(
        self, is_plain: bool, wait: float, max_tokens: int | None, stop: Sequence[str]
    ) -> None:
        self.finish_reason: Literal["stop", "length"] = "stop"
        self._max_tokens = max_tokens
        self._live_from = time.monotonic() + wait
        self._live: bool | None = None if is_plain else False
        self._opening: list[str] = []
        self._held = ""
        self._answer = _Trimmer(stop)
        self._work = _Narrator()
        self._said: dict[Channel, list[str]] = {"content": [], "reasoning": []}

    def text(self, channel: Channel) -> str:
        return "".join(self._said[channel])

    def feed(self, event: Event) -> list[Delta]:
        deltas = [(channel, text) for channel, text in self._split(event) if text]
        for channel, text in deltas:
            self._said[channel].append(text)
        return deltas

    def _split(self, event: Event) -> list[Delta]:
        if isinstance(event, Result):
            return self._finish(event.result.attempts[event.result.chosen])
        if isinstance(event, AttemptStarted) and event.part and self._live is None:
            self._live = False  # Another page may hold the answer.
        if not isinstance(event, Text) or self._live is False:
            return [("reasoning", self._work.feed(event))]
        if self._live:
            return [self._content(event.text)]
        self._opening.append(event.text)
        if time.monotonic() < self._live_from:
            return []
        opening = "".join(self._opening).lstrip()
        if any(tag.startswith(opening) for tag in _OPENING_TAGS):
            return []
        self._live = not _is_work(opening)
        if self._live:
            return list(map(self._content, self._opening))
        return [("reasoning", self._work.feed(Text(event.index, opening)))]

    def _content(self, piece: str) -> Delta:
        text, self._held = _before_a_tag(thinking.without_box_tokens(self._held + piece))
        return "content", self._answer.feed(text)

    def _finish(self, chosen: Attempt) -> list[Delta]:
        work = self._work.rest()
        if self._live is None and _is_work(opening := "".join(self._opening).lstrip()):
            work = _THINKING_TAG.sub("", opening)
        answer = self._held if self._live else _within(chosen, self._max_tokens)
        content = self._answer.feed(answer) + self._answer.rest()
        cut = chosen.finish_reason == "length" or (not self._live and answer != chosen.answer)
        self.finish_reason = "length" if cut and not self._answer.stopped else "stop"
        return [("reasoning", work), ("content", content)]


def _is_work(opening: str) -> bool:
    return opening.startswith(_OPENING_TAGS) or thinking.thinking_span(opening)[2] > 0


def _before_a_tag(text: str) -> tuple[str, str]:
    """Splits off an end that may be the start of a box token."""
    start = text.rfind("<")
    is_begun = start >= 0 and any(token.startswith(text[start:]) for token in thinking.BOX_TOKENS)
    return (text[:start], text[start:]) if is_begun else (text, "")


def _within(attempt: Attempt, max_tokens: int | None) -> str:
    """The answer, cut where the engine's own tokens say. A draft has none, so words stand in."""
    tokens = attempt.answer_tokens or re.findall(r"\s*\S+", attempt.answer)
    if max_tokens is None or len(tokens) <= max_tokens:
        return attempt.answer
    start = max(0, "".join(tokens).find(attempt.answer[:8]))  # A token may begin in the tag.
    return attempt.answer[: max(0, sum(map(len, tokens[:max_tokens])) - start)].rstrip()


class _Trimmer:
    """Passes text on up to the first stop text, holding back what may yet be dropped."""

    def __init__(self, stop: Sequence[str]) -> None:
        self.stopped = self._begun = False
        self._stop = [text for text in stop if text]
        self._held = ""

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece if self._begun else piece.lstrip()
        self._begun |= bool(text)
        end = len(text)
        if self._stop:
            if hits := [text.index(stop) for stop in self._stop if stop in text]:
                self.stopped, self._held = True, ""
                return text[: min(hits)].rstrip()
            earliest = max(0, end - max(map(len, self._stop)))
            begun = (at for at in range(earliest, end) if self._begins_a_stop(text[at:]))
            end = next(begun, end)
        passed = text[:end].rstrip()
        self._held = text[len(passed) :]
        return passed

    def rest(self) -> str:
        return self._held.rstrip()

    def _begins_a_stop(self, tail: str) -> bool:
        return any(stop.startswith(tail) for stop in self._stop)


@dataclass
class _Block:
    heading: str
    pieces: list[str] = field(default_factory=list)
    finished: bool = False


class _Narrator:
    """Tells attempts and reviews one after another, though a vote's samples arrive interleaved."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[int, str], _Block] = {}

    def feed(self, event: AttemptStarted | Text | AttemptFinished | Reviewed | Found) -> str:
        key: tuple[int, str]
        if isinstance(event, Found):
            if event.finding.verdict != "unknown" and event.finding.note:
                heading = f"\n\n[Check of attempt {event.index + 1}: {event.finding.checker}]\n"
                key = event.index, heading
                block = self._blocks.setdefault(key, _Block(heading, finished=True))
                block.pieces.append("\n" * bool(block.pieces) + event.finding.note)
        elif isinstance(event, AttemptStarted):
            title = ", ".join(filter(None, [event.kind, event.part]))
            heading = f"\n\n[Attempt {event.index + 1}: {title}]\n"
            heading = heading if event.index else heading.lstrip() * bool(event.part)
            self._blocks[event.index, "attempt"] = _Block(heading)
        elif isinstance(event, Text):
            key = event.index, event.source
            if key not in self._blocks:
                self._blocks[key] = _Block(f"\n\n[Review of attempt {event.index + 1}]\n")
            self._blocks[key].pieces.append(event.text)
        else:
            source = "review" if isinstance(event, Reviewed) else "attempt"
            if (event.index, source) in self._blocks:
                self._blocks[event.index, source].finished = True
        return self._tell()

    def rest(self) -> str:
        for block in self._blocks.values():
            block.finished = True
        return self._tell()

    def _tell(self) -> str:
        text = ""
        while self._blocks:
            key, block = next(iter(self._blocks.items()))
            if block.pieces:
                text += block.heading + _THINKING_TAG.sub("", "".join(block.pieces))
                block.heading, block.pieces = "", []
            if not block.finished:
                break
            del self._blocks[key]
        return text
