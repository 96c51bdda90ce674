"""The two sides. Each runs in a process of its own, and warms up on an image of its own."""

import asyncio
import resource
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from benchmarks.embedded.forcing import Forcing, plain_inputs
from benchmarks.workloads import MAX_TOKENS, ROUNDS, Case
from sherlock_infer import Event, Question, Sherlock, Strategy
from sherlock_infer.core.events import AttemptStarted
from sherlock_infer.core.question import Prompt
from sherlock_infer.engines import Session
from sherlock_infer.engines.model import Model
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles import Profile, find_profile
from sherlock_infer.profiles.prompts import correction_prompt, direct_prompt

_WARM_UP = Question("What is this?", (Picture(Image.effect_noise((640, 480), 64).convert("RGB")),))


@dataclass(frozen=True)
class Task:
    cases: list[Case]
    strategy: Strategy
    at_once: bool = False
    levers: dict[str, Any] = field(default_factory=dict)
    """Arguments of `EmbeddedEngine`."""


@dataclass
class Timing:
    seconds: float
    texts: list[list[str]]
    """For each case, each attempt."""
    tokens: int


def _prompt(profile: Profile, question: Question, drafts: list[str]) -> Prompt:
    return (
        correction_prompt(profile, question, drafts[-1])
        if drafts
        else direct_prompt(profile, question)
    )


def _dtype(device: str) -> str:
    """In float32, the two sides write the same text."""
    return "float32" if device == "cpu" else "auto"


def plain_loop(name: str, device: str, tasks: dict[str, Task]) -> dict[str, Timing]:
    """Baseline A: transformers' `generate`, from the pixels up, for every attempt."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    profile = find_profile(name)
    processor = AutoProcessor.from_pretrained(name, **profile.processor)
    dtype = _dtype(device)
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype, device_map=device)
    forcing, lengths = Forcing(model, processor), []

    def generate(prompt: Prompt, **settings: Any) -> str:
        inputs = plain_inputs(processor, prompt).to(device)
        reply = model.generate(**inputs, **settings)[0, inputs["input_ids"].shape[1] :]
        lengths.append(len(reply))
        return str(processor.decode(reply, skip_special_tokens=True)).strip()

    def answer(case: Case, strategy: Strategy) -> list[str]:
        question = Question(case.question, (Picture(Image.open(case.image).convert("RGB")),))
        settings: dict[str, Any] = {"max_new_tokens": MAX_TOKENS, "do_sample": False}
        if strategy.mode == "vote":
            settings |= {"do_sample": True, "temperature": profile.sample_temperature, "top_k": 0}
            prompt = direct_prompt(profile, question)
            forcing.expect(prompt, None)
            return [generate(prompt, **settings) for _ in range(strategy.samples)]
        drafts: list[str] = []
        for index in range(1 + ROUNDS):
            prompt = _prompt(profile, question, drafts)
            forcing.expect(prompt, case.script[index] if case.script else None)
            drafts.append(generate(prompt, **settings))
        return drafts

    generate(direct_prompt(profile, _WARM_UP), max_new_tokens=8)
    timings = {}
    for label, task in tasks.items():
        lengths.clear()
        started = time.perf_counter()
        texts = [answer(case, task.strategy) for case in task.cases]
        timings[label] = Timing(time.perf_counter() - started, texts, sum(lengths))
    return timings


def ours(
    name: str, device: str, tasks: dict[str, Task], pack: bool = True
) -> tuple[dict[str, Timing], float]:
    """The timings, and the process's peak memory in GB."""
    from sherlock_infer.engines.embedded import EmbeddedEngine, loading, tuning

    profile, folder = find_profile(name), loading.download(name)
    processor = loading.load_processor(folder, profile)
    model = loading.load_model(folder, device, _dtype(device))
    if pack:
        tuning.tune(model, _dtype(device))
    forcing = Forcing(model, processor)

    async def answer(sherlock: Sherlock, case: Case, strategy: Strategy) -> tuple[list[str], int]:
        question = Question(case.question, (await sherlock.media.load(case.image),))

        def cue(event: Event) -> None:
            if isinstance(event, AttemptStarted):
                prompt = _prompt(profile, question, list(case.script[: event.index]))
                forcing.expect(prompt, case.script[event.index] if case.script else None)

        session = Session(caller=uuid.uuid4().hex)  # A new caller finds nothing in the cache.
        trace = await sherlock.run(question, strategy, session=session, on_event=cue)
        return [attempt.text for attempt in trace.attempts], trace.usage.completion_tokens

    def serving(**levers: Any) -> Sherlock:
        return Sherlock(Model(EmbeddedEngine(name, model, processor, **levers), profile))

    async def measure(task: Task) -> Timing:
        sherlock, started = serving(**task.levers), time.perf_counter()
        calls = [answer(sherlock, case, task.strategy) for case in task.cases]
        results = await asyncio.gather(*calls) if task.at_once else [await call for call in calls]
        seconds = time.perf_counter() - started
        await sherlock.generator.engine.aclose()
        return Timing(seconds, [texts for texts, _ in results], sum(count for _, count in results))

    warm_up = serving()
    asyncio.run(warm_up.run(_WARM_UP, Strategy(mode="direct", max_tokens=8)))
    asyncio.run(warm_up.generator.engine.aclose())
    timings = {label: asyncio.run(measure(task)) for label, task in tasks.items()}
    return timings, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
