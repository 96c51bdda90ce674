"""What the embedded engine does beside generating: thinking tags, turns, and downloads."""

import asyncio
import shutil
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.embedded import EmbeddedEngine
from sherlock_infer.engines.embedded.loading import download, load_model, load_processor
from sherlock_infer.engines.embedded.reply import Reply
from sherlock_infer.profiles import load_profile
from tests.tiny_models import tiny_model


@pytest.fixture
def parts(tmp_path):
    folder = str(tiny_model("smolvlm", tmp_path))
    return load_model(folder, "cpu"), load_processor(folder, load_profile("generic"))


@pytest.mark.parametrize("cue", ["<think>\n", "<think>\n\n</think>\n\n", ""])
async def test_thinking_keeps_both_its_tags(parts, monkeypatch, cue):
    model, processor = parts
    processor.tokenizer.add_special_tokens({"extra_special_tokens": ["<think>", "</think>"]})
    model.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    processor.chat_template += "{{ " + repr(cue) + " }}"
    written = {"<think>\n": "hm</think>5", "": "<think>hm</think>5"}.get(cue, "5")
    tokens = iter(processor.tokenizer.encode(written + "<end_of_utterance>"))
    monkeypatch.setattr(Reply, "_pick", lambda *_: next(tokens))
    engine, prompt = EmbeddedEngine("test", model, processor), Prompt((Turn("user", "Sum?"),))
    sampling = Sampling(20, logprobs=True)
    *pieces, reply = [item async for item in engine.generate(prompt, sampling, Session())]
    assert reply.text == ("5" if "</think>" in cue else "<think>hm</think>5")
    assert "".join(pieces) == "".join(token for token, _ in reply.logprobs) == reply.text


async def test_a_caller_does_not_wait_behind_all_of_anothers_calls(parts):
    engine, order = EmbeddedEngine("test", *parts), []

    async def call(index, caller):
        await complete(engine, Prompt((Turn("user", str(index)),)), Sampling(4), Session(caller))
        order.append(caller)

    hold = threading.Event()
    engine._worker.submit(hold.wait)  # Until every call is queued.
    calls = [asyncio.create_task(call(*each)) for each in enumerate("aaaabc")]
    await asyncio.sleep(0)
    hold.set()
    await asyncio.gather(*calls)
    assert "".join(order) == "abcaaa"


@pytest.mark.model
def test_a_part_of_a_download_is_not_taken_for_the_model(tmp_path, monkeypatch):
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    hf_hub_download(name, "config.json")
    weights = Path(download(name), "model.safetensors")
    assert weights.is_relative_to(tmp_path) and weights.is_file()
    (tokenizer := weights.with_name("tokenizer.json")).unlink()
    assert download(name) and tokenizer.is_file()
    shutil.rmtree(tmp_path)
