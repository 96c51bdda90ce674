"""A real vLLM, with and without the plugin, against transformers 4.45."""

import asyncio
import itertools

import httpx
import pytest
import torch

from sherlock_infer import connect
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.remote.dialects import Dialect, chat_request
from tests.mllama.cases import CASES, TOKENS
from tests.mllama.outside import DidNotStart, vllm_serving
from training.serving import PLUGIN_FLAGS

# A long wait before each prefill lets the requests that are sent together share it.
FLAGS = ("--return-tokens-as-token-ids", "--scheduler-delay-factor", "10")
BATCHES = [
    ("text", "one tile", "four tiles"),
    ("late image", "four tiles"),
    ("four tiles", "short text", "late image", "text", "one tile"),
    tuple(CASES),
    tuple(reversed(CASES)),
]


async def greedy(url, *names):
    """Tokens and log-probabilities, sent in this order while a long request holds the server up."""
    async with httpx.AsyncClient(base_url=url, timeout=300) as http:

        async def reply(place, name):
            sampling = Sampling(TOKENS, logprobs=True)
            body = chat_request(Dialect.OLD_VLLM, CASES[name], sampling, "", set())
            await asyncio.sleep(0.03 * place)
            whole = {"stream": False, "stream_options": None}
            (choice,) = (await http.post("/chat/completions", json=body | whole)).json()["choices"]
            steps = choice["logprobs"]["content"]
            tokens = [int(each["token"].removeprefix("token_id:")) for each in steps]
            return tokens, pytest.approx([each["logprob"] for each in steps], abs=1e-3)

        if len(names) == 1:
            return {names[0]: await reply(0, names[0])}
        long = {"prompt": "wait " * 700, "max_tokens": 400, "ignore_eos": True, "stream": True}
        async with http.stream("POST", "/completions", json=long):
            replies = await asyncio.gather(*itertools.starmap(reply, enumerate(names, 1)))
        return dict(zip(names, replies, strict=True))


def expected(reference, names):
    best = {name: torch.tensor(reference[name]["logits"]).log_softmax(1).amax(1) for name in names}
    return {name: (reference[name]["tokens"], best[name].tolist()) for name in names}


class TestWithThePlugin:
    @pytest.fixture(scope="class")
    @classmethod
    def url(cls, mllama, with_plugin):
        with vllm_serving(mllama, *FLAGS, *PLUGIN_FLAGS, environment=with_plugin) as url:
            yield url

    @pytest.mark.parametrize("names", [*zip(CASES), *BATCHES], ids=", ".join)
    async def test_it_writes_what_transformers_4_45_does(self, url, reference, names):
        assert await greedy(url, *names) == expected(reference, names)

    async def test_the_gateway_lets_its_calls_share_a_batch(self, url, caplog):
        async with connect(backend=[url]):
            assert "one call at a time" not in caplog.text


class TestWithout:
    @pytest.fixture(scope="class")
    @classmethod
    def url(cls, mllama):
        with vllm_serving(mllama, *FLAGS) as url:
            yield url

    async def test_only_text_is_answered_as_transformers_4_45_does(self, url, reference):
        for name, prompt in CASES.items():
            agrees = await greedy(url, name) == expected(reference, [name])
            assert agrees == (not prompt.images), name

    @pytest.mark.parametrize("names", BATCHES[:2], ids=", ".join)
    async def test_a_reply_depends_on_the_rest_of_its_batch(self, url, names):
        """This also shows that `greedy` does form a batch."""
        alone = {name: (await greedy(url, name))[name] for name in names}
        together = await greedy(url, *names)
        assert any(together[name][1] != alone[name][1].expected for name in names)

    async def test_the_gateway_keeps_its_calls_apart(self, url, caplog):
        async def texts(sherlock, *prompts):
            engine, sampling = sherlock.generator.engine, Sampling(TOKENS)
            calls = [complete(engine, prompt, sampling, Session()) for prompt in prompts]
            return [reply.text for reply in await asyncio.gather(*calls)]

        async with connect(backend=[url]) as sherlock:
            alone = [(await texts(sherlock, prompt))[0] for prompt in CASES.values()]
            assert await texts(sherlock, *CASES.values(), *CASES.values()) == alone * 2
        assert "docker/vllm-plugin" in caplog.text


def test_vllm_does_not_start_if_the_plugin_is_not_loaded(mllama, with_plugin):
    switched_off = with_plugin | {"VLLM_PLUGINS": ""}
    with (
        pytest.raises(DidNotStart, match="has not loaded the sherlock_mllama plugin"),
        vllm_serving(mllama, *PLUGIN_FLAGS, environment=switched_off),
    ):
        pass
