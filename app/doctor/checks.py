"""What a sound deployment does. Images are probed in `direct`, where no checker can read them."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from sherlock_infer.app.doctor.gateway import Fault, Gateway
from sherlock_infer.app.doctor.probes import QUESTION, Probe, draw
from sherlock_infer.core.strategy import MODES

_NUMBERS = (472, 815, 936)
_SENTENCE = "The old ferry leaves at dawn and carries apples, letters and bicycles to the islands"
_GREEDY_AND_SAMPLED: list[dict[str, float]] = [
    {"temperature": 0},
    {"temperature": 0.5, "top_p": 0.1},
]
"""The sampling is so narrow that luck cannot fail it."""
_HANG_UPS = 'sherlock_errors_total{code="client_disconnected"}'
_PROXY = "Turn off response buffering in any proxy, and let it pass a client's hang-up on."


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "skip", "FAIL"]
    detail: str
    advice: str = ""


class _Skipped(Exception):
    pass


async def examine(gateway: Gateway) -> AsyncIterator[Finding]:
    exam = _Exam(gateway)
    yield (first := await _finding("server", exam.server()))
    if first.status == "FAIL":
        return
    yield await _finding("images", exam.images())
    for mode in exam.modes:
        yield await _finding(mode, exam.mode(mode))
    yield await _finding("streams", exam.streams())
    yield await _finding("cancellation", exam.cancellation())
    yield await _finding("verifier", exam.verifier())
    yield await _finding("isolation", exam.isolation())


async def _finding(name: str, check: Awaitable[str]) -> Finding:
    try:
        return Finding(name, "ok", await check)
    except _Skipped as reason:
        return Finding(name, "skip", str(reason))
    except Fault as fault:
        return Finding(name, "FAIL", str(fault), fault.advice)
    except (ValueError, LookupError, TypeError):
        advice = "Name the gateway's own address, and not an engine's or another service's."
        return Finding(name, "FAIL", "The reply is not one of sherlock-infer's.", advice)


class _Exam:
    """Each check returns what it saw, or raises."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.probes = [draw(number) for number in _NUMBERS]
        self.modes: list[str] = []
        self.has_verifier = self.reads_images = False
        self.direct_seconds: float | None = None

    async def server(self) -> str:
        health = orjson.loads(await self.gateway.get("/health"))
        self.has_verifier = "verifier" in health
        names = [each["id"] for each in orjson.loads(await self.gateway.get("/v1/models"))["data"]]
        self.modes = [mode for mode in MODES if f"sherlock-{mode}" in names]
        if not self.modes:
            raise ValueError
        return f"It is healthy, and serves {names[-1]}."

    async def images(self) -> str:
        """One at a time, so that `isolation` can tell a crowd's fault from the model's."""
        for probe in self.probes:
            if not probe.is_in(answer := await self._read(probe, temperature=0)):
                raise Fault(
                    f"Shown {probe.number}, the model answered {answer!r:.80}.",
                    "The model does not get its image. Check that the backend runs a vision model "
                    "with its own chat template, and that no proxy drops or caches images.",
                )
        self.reads_images = True
        return "The model read three numbers from three images."

    async def mode(self, mode: str) -> str:
        image, started = draw(_NUMBERS[0]).image, time.perf_counter()
        result = await self.gateway.ask(mode, image=image, question=QUESTION)
        seconds = time.perf_counter() - started
        errors = [(each["review"] or {}).get("error") for each in result["attempts"]]
        if result["stop_reason"] == "engine_error" or any(errors):
            raise Fault(f"An engine failed on the way. {next(filter(None, errors), '')}")
        if not result["answer"].strip():
            raise Fault("The answer is empty.", "Check that --profile suits the model.")
        if mode == "direct":
            self.direct_seconds = seconds
        ratio = f", {seconds / self.direct_seconds:.2f} x direct" if self.direct_seconds else ""
        return f"{seconds:.1f} s{ratio}"

    async def streams(self) -> str:
        fields = {"image": self.probes[0].image, "question": QUESTION}
        async with self.gateway.stream("direct", **fields) as stream:
            events = [event async for event in stream]
        pieces = [data["text"] for name, data in events if name == "text"]
        if not pieces or events[-1][0] != "result":
            raise Fault("The stream had no text, or ended before its result.", _PROXY)
        return "Text arrived in events, and then the result."

    async def cancellation(self) -> str:
        try:
            before = await self.gateway.metric(_HANG_UPS)
        except Fault:
            raise _Skipped("/metrics cannot be read from here, so it cannot be seen.") from None
        endless = {"question": "Write a long story.", "early_stop": "off", "select": "last"}
        async with self.gateway.stream("correct", **endless) as stream:
            async for name, _ in stream:
                if name == "text":
                    break
        for _ in range(20):
            if await self.gateway.metric(_HANG_UPS) > before:
                await self._read(self.probes[0])
                return "A hang-up stopped its request, and the next one was answered."
            await asyncio.sleep(0.25)
        if await self.gateway.metric("sherlock_running_requests"):
            raise Fault("A request went on for 5 s after its client hung up.", _PROXY)
        raise _Skipped("The reply ended before the hang-up arrived. A proxy may be buffering it.")

    async def verifier(self) -> str:
        if not self.has_verifier:
            raise _Skipped("None is configured.")
        probe, verdicts = self.probes[0], []
        for number in (probe.number, _NUMBERS[1]):
            draft = f"The image shows the number {number}. The answer is {number}."
            fields = {"image": probe.image, "question": QUESTION, "draft": draft, "rounds": 0}
            review = (await self.gateway.ask("verify", **fields))["attempts"][0]["review"] or {}
            if review.get("error"):
                raise Fault(f"It failed: {review['error']}")
            verdicts.append(review.get("verdict", "unknown"))
        if verdicts != ["yes", "no"]:
            raise Fault(
                f"It said {verdicts[0]} to a right answer, and {verdicts[1]} to a wrong one.",
                "Check that --verifier-profile suits the model and that it gets images. If both "
                "hold, it is too weak to verify: use another, or none.",
            )
        return "It passed a right answer, and failed a wrong one."

    async def isolation(self) -> str:
        """Text-only requests go in between, which is what shifts an unrepaired Mllama's masks."""
        if not self.reads_images:
            raise _Skipped("The model must read images one at a time first.")
        copies_alone = _SENTENCE in await self._copy(temperature=0)
        probes, calls = self.probes * 4, []
        for index in range(0, len(probes), 2):
            calls.append(self._copy(**_GREEDY_AND_SAMPLED[index // 2 % 2]))
            for probe, sampling in zip(probes[index:], _GREEDY_AND_SAMPLED, strict=False):
                calls.append(self._read(probe, **sampling))
        tasks = [asyncio.create_task(call) for call in calls]
        await asyncio.gather(*tasks, return_exceptions=True)
        answers = [task.result() for index, task in enumerate(tasks) if index % 3]
        for probe, answer in zip(probes, answers, strict=True):
            if any(other.is_in(answer) for other in self.probes if other is not probe):
                raise Fault(
                    f"The request that showed {probe.number} got another's: {answer!r:.80}.",
                    "Images cross between requests: stop serving. For Mllama, use the plugin in "
                    "docker/vllm-plugin, and leave --trust-batching off. Check any cache between.",
                )
        garbled = [
            text for probe, text in zip(probes, answers, strict=True) if not probe.is_in(text)
        ]
        copies = [task.result() for task in tasks[::3]]
        garbled += [text for text in copies if copies_alone and _SENTENCE not in text]
        if garbled:
            raise Fault(
                f"{len(garbled)} were right alone but wrong in a crowd: {garbled[0]!r:.120}",
                "Replies are garbled under load. Start vLLM without --speculative-config, and for "
                "Mllama with the plugin in docker/vllm-plugin.",
            )
        caveat = "" if copies_alone else " The model copies no text, so speculation went untested."
        return (
            f"{len(calls)} requests at once, sampled and greedy, each got its own answer.{caveat}"
        )

    async def _copy(self, **options: Any) -> str:
        """Speculation guesses from the prompt, so only a reply that copies it can show a fault."""
        question = f"Repeat this sentence exactly: {_SENTENCE}."
        return str((await self.gateway.ask("direct", question=question, **options))["text"])

    async def _read(self, probe: Probe, **options: Any) -> str:
        result = await self.gateway.ask("direct", image=probe.image, question=QUESTION, **options)
        return str(result["answer"])
