"""Splits a run into OpenAI's two channels: `content` for the answer, `reasoning` for the work.

Streamed and unstreamed replies are built from the same deltas, so they cannot differ.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sherlock_infer.answers import sections
from sherlock_infer.core.events import (
    AttemptFinished,
    AttemptStarted,
    Event,
    Result,
    Reviewed,
    Text,
)
from sherlock_infer.core.trace import Attempt

Channel = Literal["content", "reasoning"]
Delta = tuple[Channel, str]

_OPENING_TAGS = tuple(f"<{name.upper()}>" for name in sections.NAMES)


class Splitter:
    """`may_go_live` says that the first attempt will be the answer, unless it has sections."""

    def __init__(self, may_go_live: bool, max_tokens: int | None, stop: Sequence[str]) -> None:
        self.finish_reason: Literal["stop", "length"] = "stop"
        self._max_tokens = max_tokens
        self._live: bool | None = None if may_go_live else False
        self._opening = ""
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
            chosen = event.result.attempts[event.result.chosen]
            answer = "" if self._live else _within(chosen, self._max_tokens)
            content = self._answer.feed(answer) + self._answer.rest()
            cut = chosen.finish_reason == "length" or (not self._live and answer != chosen.answer)
            self.finish_reason = "length" if cut and not self._answer.stopped else "stop"
            return [("reasoning", self._work.rest()), ("content", content)]
        if isinstance(event, Text) and self._live is None:
            self._opening = (self._opening + event.text).lstrip()
            if any(tag.startswith(self._opening) for tag in _OPENING_TAGS):
                return []
            self._live = not self._opening.startswith(_OPENING_TAGS)
            event = Text(event.index, self._opening)
        if isinstance(event, Text) and self._live:
            return [("content", self._answer.feed(event.text))]
        return [("reasoning", self._work.feed(event))]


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
        self.stopped = False
        self._stop = [text for text in stop if text]
        self._held = ""

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece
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

    def feed(self, event: AttemptStarted | Text | AttemptFinished | Reviewed) -> str:
        if isinstance(event, AttemptStarted):
            heading = f"\n\n[Attempt {event.index + 1}: {event.kind}]\n" if event.index else ""
            self._blocks[event.index, "attempt"] = _Block(heading)
        elif isinstance(event, Text):
            key = event.index, event.source
            if key not in self._blocks:
                self._blocks[key] = _Block(f"\n\n[Review of attempt {event.index + 1}]\n")
            self._blocks[key].pieces.append(event.text)
        else:
            source = "review" if isinstance(event, Reviewed) else "attempt"
            if block := self._blocks.get((event.index, source)):
                block.finished = True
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
                text += block.heading + "".join(block.pieces)
                block.heading, block.pieces = "", []
            if not block.finished:
                break
            del self._blocks[key]
        return text
