"""The embedded engine and training give Mllama the features that its weights were trained on."""

import pytest
import torch
from accelerate import PartialState

from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.embedded import open_embedded
from sherlock_infer.engines.embedded.loading import load_model, load_processor
from sherlock_infer.engines.embedded.rendering import render
from sherlock_infer.engines.embedded.reply import Reply
from sherlock_infer.profiles import load_profile
from tests.mllama.cases import CASES, TOKENS
from training.optimise.policy import load_policy
from training.presets import load_settings

LOADERS = {
    "serving": lambda folder: load_model(str(folder), "cpu"),
    "training": lambda folder: load_policy(folder, load_settings("smoke"), PartialState(cpu=True)),
}


@pytest.mark.parametrize("loader", LOADERS)
def test_the_features_are_the_inputs_of_the_listed_vision_layers(mllama, loader):
    model = LOADERS[loader](mllama)
    tower, listed, seen = model.base_model.vision_model, [0, 2], []
    for index in listed:
        tower.transformer.layers[index].register_forward_pre_hook(
            lambda _, given, named: seen.append((*given, *named.values())[0]), with_kwargs=True
        )
    inputs = render(load_processor(str(mllama), load_profile("generic")), CASES["four tiles"])
    names = ("pixel_values", "aspect_ratio_ids", "aspect_ratio_mask")
    features = tower(*(inputs[name] for name in names)).last_hidden_state[0, 0]
    tiles, patches, _ = features.shape
    expected = torch.stack(seen, dim=-1).reshape(tiles, -1, tower.hidden_size * len(listed))
    assert torch.equal(features[..., tower.hidden_size :], expected[:, :patches])
    assert model.config.vision_config.intermediate_layers_indices == listed


@pytest.mark.parametrize("case", CASES)
async def test_every_logit_is_that_of_transformers_4_45(mllama, reference, monkeypatch, case):
    steps, pick = [], Reply._pick
    monkeypatch.setattr(Reply, "_pick", lambda self, row: steps.append(row) or pick(self, row))
    engine = open_embedded(str(mllama), device="cpu")
    reply = await complete(engine, CASES[case], Sampling(TOKENS), Session())
    await engine.aclose()
    assert reply.usage.prompt_tokens == len(reference[case]["prompt"])
    expected = torch.tensor(reference[case]["logits"])
    torch.testing.assert_close(torch.stack(steps), expected, atol=1e-3, rtol=0)
