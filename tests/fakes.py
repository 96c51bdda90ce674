"""A scripted engine, behind the same seam as the real ones."""

import asyncio
import re
from dataclasses import dataclass

from PIL import Image

from sherlock_infer.checkers.text import TextChecker
from sherlock_infer.core.trace import Region, Usage
from sherlock_infer.engines import Completion, EngineInfo
from sherlock_infer.engines.model import Model
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles import load_profile
from sherlock_infer.sherlock import Sherlock


@dataclass
class Reply:
    text: str
    finish_reason: str = "stop"
    logprob: float | None = None
    """Of the whole reply; it is put on the first token."""
    delay: float = 0
    """Seconds before each piece."""
    error: Exception | None = None
    """Raised after the text."""


class ScriptedEngine:
    """Plays its replies in order and repeats the last. Each is a string, a `Reply`, an exception,
    or a function from the prompt to one of those."""

    def __init__(self, *replies, enforces_json=False):
        self.info = EngineInfo("scripted", enforces_json=enforces_json)
        self.replies = replies
        self.calls = []
        self.active = 0
        self.is_healthy = True

    @property
    def prompts(self):
        return [prompt.turns[-1].text for prompt, _, _ in self.calls]

    async def generate(self, prompt, sampling, session):
        reply = self.replies[min(len(self.calls), len(self.replies) - 1)]
        self.calls.append((prompt, sampling, session))
        reply = reply(prompt) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        pieces = re.findall(r"<[^<>]*>|\s*[^\s<]+|\s+|<", reply.text)
        cut = len(pieces) > sampling.max_tokens
        pieces = pieces[: sampling.max_tokens]
        self.active += 1
        try:
            for piece in pieces:
                await asyncio.sleep(reply.delay)
                yield piece
            if reply.error:
                raise reply.error
        finally:
            self.active -= 1
        logprobs = ()
        if reply.logprob is not None:
            logprobs = tuple((p, 0.0 if i else reply.logprob) for i, p in enumerate(pieces))
        finish_reason = "length" if cut else reply.finish_reason
        yield Completion("".join(pieces), finish_reason, Usage.of(10, len(pieces)), logprobs)

    async def healthy(self):
        return self.is_healthy

    async def aclose(self):
        pass


def scripted(generator, verifier=None, **profile_fields):
    """A `Sherlock` on scripted engines, with the generic profile and any changes to it."""
    generic = load_profile("generic")
    return Sherlock(
        Model(generator, generic.model_copy(update=profile_fields)),
        Model(verifier, generic) if verifier else None,
    )


class ScriptedReader:
    """Stands in for OCR: every image prints these lines, one under another."""

    def __init__(self, *lines):
        self.lines = [
            Region(image=0, text=text, box=(0, 20 * row, 100, 20 * row + 15))
            for row, text in enumerate(lines)
        ]
        self.reads = 0

    async def read(self, picture, caller):
        self.reads += 1
        return self.lines


def reading(sherlock, *lines):
    return sherlock.changed(checkers={"text": TextChecker(ScriptedReader(*lines))})


def sectioned(answer, reasoning="Read the bar."):
    return (
        "<SUMMARY>Find it.</SUMMARY>\n<CAPTION>A chart.</CAPTION>\n"
        f"<REASONING>{reasoning}</REASONING>\n<CONCLUSION>{answer}</CONCLUSION>"
    )


def verdict(word, critique="Checked each step."):
    return f"{critique}\nVerification: Is the answer correct (Yes/No)? {word}"


def plain_picture(colour="red", size=(64, 48)):
    return Picture(Image.new("RGB", size, colour))
