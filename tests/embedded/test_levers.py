"""No shortcut changes the output: the engine is held against a plain `generate`."""

import asyncio
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

from sherlock_infer.core.question import Prompt, Question, Turn
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.embedded import EmbeddedEngine, tuning
from sherlock_infer.engines.embedded.growing import GrowingLayer
from sherlock_infer.engines.embedded.loading import download, load_model, load_processor
from sherlock_infer.engines.embedded.packing import has_onednn
from sherlock_infer.engines.embedded.prefixes import PrefixCache
from sherlock_infer.engines.embedded.rendering import render
from sherlock_infer.engines.embedded.vision import attend_by_head
from sherlock_infer.engines.model import Model
from sherlock_infer.media.picture import Picture
from sherlock_infer.profiles import load_profile
from sherlock_infer.profiles.prompts import correction_prompt, direct_prompt
from sherlock_infer.sherlock import Sherlock
from tests.tiny_models import ARCHITECTURES, tiny_model

ROOT = Path(__file__).parents[2]
REAL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TOKENS = 16


class Subject:
    """One set of weights, loaded plainly and as the engine runs them, on a GPU if there is one."""

    def __init__(self, folder, profile):
        self.profile = profile
        self.processor = load_processor(folder, profile)
        self.plain, self.packed = (load_model(folder, "auto", "float32") for _ in range(2))
        tuning.tune(self.packed, "float32")
        self.passes, self.latest = [], None
        self.packed.register_forward_pre_hook(
            lambda _, args, inputs: self.passes.append(inputs), with_kwargs=True
        )

    def engine(self, **levers):
        if self.latest:
            self.latest._worker.shutdown()  # One engine at a time may use the model.
        self.passes.clear()
        self.latest = EmbeddedEngine("test", self.packed, self.processor, **levers)
        return self.latest

    @property
    def encodings(self):
        return sum("pixel_values" in inputs for inputs in self.passes)

    def generate(self, prompt):
        inputs = {k: v.to(self.plain.device) for k, v in render(self.processor, prompt).items()}
        output = self.plain.generate(**inputs, do_sample=False, max_new_tokens=TOKENS)
        reply = output[0, inputs["input_ids"].shape[1] :]
        return settled(self.processor.decode(reply, skip_special_tokens=True))


def settled(text):
    """A random model may end in half a character, which a stream never sends."""
    return re.sub(r"[\s\ufffd]+$", "", text).lstrip()


def noise(seed, size=(64, 48)):
    return Picture(Image.frombytes("RGB", size, random.Random(seed).randbytes(64 * 48 * 3)))


def about(*images):
    return Prompt((Turn("user", "Describe it.", images),))


async def reply(engine, prompt, caller="", **sampling):
    return (await complete(engine, prompt, Sampling(TOKENS, **sampling), Session(caller))).text


@pytest.fixture(scope="module", params=ARCHITECTURES)
def tiny(request, tmp_path_factory):
    folder = tiny_model(request.param, tmp_path_factory.mktemp(request.param))
    return Subject(str(folder), load_profile("generic"))


async def check_corrections(subject, question):
    sherlock = Sherlock(Model(subject.engine(), subject.profile))
    strategy = Strategy(
        mode="correct", rounds=2, early_stop="off", select="last", max_tokens=TOKENS
    )
    trace = await sherlock.run(question, strategy)
    assert subject.encodings == 1
    assert len(trace.attempts) > 1
    prompt = direct_prompt(subject.profile, question)
    for attempt in trace.attempts:
        assert settled(attempt.text) == subject.generate(prompt)
        prompt = correction_prompt(subject.profile, question, attempt.text)


async def check_batch(subject, prompt):
    settings = [{"temperature": 1.0, "top_p": 0.9, "seed": seed} for seed in range(4)]
    engine = subject.engine()
    together = await asyncio.gather(*(reply(engine, prompt, **each) for each in settings))
    assert max(len(inputs["input_ids"]) for inputs in subject.passes) > 1
    assert together == [await reply(engine, prompt, **each) for each in settings]
    assert len(set(together)) > 1


async def test_corrections_match_plain_generate_and_encode_the_image_once(tiny):
    await check_corrections(tiny, Question("What is it?", (noise(1),)))


async def test_a_later_prompt_resumes_from_a_cropped_cache(tiny):
    engine, image = tiny.engine(), noise(1)
    for text in ("Name the tallest bar.", "Name the shortest bar.", "Name", "Name"):
        prompt = Prompt((Turn("user", text, (image,)),))
        assert settled(await reply(engine, prompt)) == tiny.generate(prompt)
    assert tiny.encodings == 1


async def test_requests_do_not_see_each_others_images(tiny):
    engine = tiny.engine()
    prompts = [about(noise(1)), about(), about(noise(1, (48, 64))), about(noise(2), noise(3))] * 2
    replies = await asyncio.gather(*(reply(engine, prompt) for prompt in prompts))
    again = [await reply(engine, prompt) for prompt in prompts]
    assert replies == again
    assert [settled(text) for text in replies] == [tiny.generate(prompt) for prompt in prompts]
    assert len(set(replies)) == 4


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.8, "seed": 5}])
async def test_a_good_bad_or_half_right_guess_changes_nothing(tiny, sampling):
    prompt = about(noise(4))
    expected = await reply(tiny.engine(speculate=False), prompt, **sampling)
    for guess in (expected, "nothing like it", expected[:4] + "xyz" + expected[6:]):
        assert await reply(tiny.engine(), replace(prompt, guess=guess), **sampling) == expected


async def test_batched_samples_equal_the_same_samples_alone(tiny):
    await check_batch(tiny, about(noise(5)))


async def test_samples_follow_the_models_distribution(tiny):
    prompt, engine = about(noise(6)), tiny.engine()
    with torch.no_grad():
        logits = tiny.plain(**render(tiny.processor, prompt)).logits[0, -1]
    calls = [
        complete(engine, prompt, Sampling(1, 0.7, seed=seed, logprobs=True), Session())
        for seed in range(400)
    ]
    drawn = [completion.logprobs[0][1] for completion in await asyncio.gather(*calls)]
    best = float(logits.log_softmax(-1).max())
    share = sum(abs(logprob - best) < 1e-3 for logprob in drawn) / len(drawn)
    assert share == pytest.approx(float((logits / 0.7).softmax(-1).max()), abs=0.075)


async def test_callers_share_no_cache(tiny):
    engine = tiny.engine()
    for caller in ("one", "two", "one"):
        await reply(engine, about(noise(1)), caller)
    assert tiny.encodings == 2


async def test_the_cache_is_bounded_in_bytes(tiny):
    engine = tiny.engine()
    await reply(engine, about(noise(0)))
    room = engine.prefixes.nbytes * 2
    engine = tiny.engine(cache_bytes=room)
    for seed in (0, 1, 2, 0):
        await reply(engine, about(noise(seed)))
        assert 0 < engine.prefixes.nbytes <= room
    assert tiny.encodings == 4


@pytest.mark.parametrize(("room", "encodings"), [(1, 3), (0, 4)])
async def test_an_image_too_large_for_the_cache_is_kept_alone(tiny, room, encodings):
    engine = tiny.engine(cache_bytes=room)
    for seed in (0, 0, 1, 0):
        await reply(engine, about(noise(seed)))
    assert tiny.encodings == encodings


@pytest.mark.model
async def test_every_lever_on_a_real_model():
    real = Subject(download(REAL), load_profile(ROOT / "tests/one_tile.toml"))
    chart = Picture.fitted(Image.open(ROOT / "app/playground/examples/sales.png"), 512)
    await check_corrections(real, Question("Which region sold most?", (chart,)))
    await check_batch(real, about(chart))

    prompt, engine = about(chart), real.engine()
    expected = await reply(engine, prompt)
    plain_passes = len(real.passes)
    real.passes.clear()
    assert await reply(engine, replace(prompt, guess=expected.strip())) == expected
    assert len(real.passes) < plain_passes / 2


@pytest.mark.parametrize("has_bfloat16", [True, False])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_bfloat16_weights_are_computed_as_suits_the_processor(
    architecture, has_bfloat16, tmp_path, monkeypatch
):
    folder = str(tiny_model(architecture, tmp_path / "made"))
    inputs = render(load_processor(folder, load_profile("generic")), about(noise(7)))
    load_model(folder, "cpu", "bfloat16").save_pretrained(tmp_path)
    monkeypatch.setattr(tuning, "computes_bfloat16", lambda: has_bfloat16)
    plain, tuned = load_model(str(tmp_path), "cpu", "float32"), load_model(str(tmp_path), "cpu")
    tuning.tune(tuned)
    with torch.inference_mode():
        expected = plain(**inputs).logits[0, -1]
        logits = PrefixCache(tuned, 0).read("", inputs)[1][0, -1]
    assert tuned.dtype == (torch.bfloat16 if has_bfloat16 else torch.float32)
    assert (logits - expected).norm() / expected.norm() < (0.2 if has_bfloat16 else 1e-4)


@pytest.mark.skipif(not has_onednn(), reason="needs an x86 processor")
def test_attention_by_head_is_torchs_own():
    queries, keys, values = torch.randn(3, 2, 3, 256, 8)
    attended, _ = attend_by_head(None, queries, keys, values, None, scaling=0.3)
    expected = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, scale=0.3)
    torch.testing.assert_close(attended, expected.transpose(1, 2))


def test_a_cache_layer_outgrows_its_room_and_never_writes_into_a_fork():
    states, layer = torch.randn(1, 2, 200, 4), GrowingLayer()
    for token in states.split(1, 2):
        layer.update(token, -token)
    fork = layer.fork()
    layer.crop(-5)
    keys, _ = layer.update(*torch.zeros(2, 1, 2, 5, 4))
    assert keys[:, :, :195].equal(states[:, :, :195]) and not keys[:, :, 195:].any()
    assert fork.keys.equal(states) and fork.values.equal(-states)
