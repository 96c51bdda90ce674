"""The plugin on the classes of the official vLLM 0.10.2, which cannot serve without a GPU."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import torch

from tests.mllama.cases import CASES, encoded_images
from tests.mllama.outside import program


@pytest.mark.parametrize("is_repaired", [True, False])
def test_a_mixed_batch_has_the_logits_of_transformers_4_45_only_with_the_plugin(
    mllama, reference, with_plugin, tmp_path, is_repaired
):
    cases = {
        name: {"prompt": reference[name]["prompt"], "images": encoded_images(prompt)}
        for name, prompt in CASES.items()
    }
    (tmp_path / "in").write_text(json.dumps(cases))
    python, script = (
        program("SHERLOCK_TEST_VLLM_0_10_2_PYTHON"),
        Path(__file__).with_name("official.py"),
    )
    variables = {
        **(with_plugin if is_repaired else os.environ),
        "GLOO_SOCKET_IFNAME": "lo",
        "VLLM_HOST_IP": "127.0.0.1",
    }
    subprocess.run(
        [python, script, mllama, tmp_path / "in", tmp_path / "out"], env=variables, check=True
    )
    for name, logits in json.loads((tmp_path / "out").read_text()).items():
        error = (torch.tensor(logits) - torch.tensor(reference[name]["logits"][0])).abs().max()
        assert (error < 1e-3) == (is_repaired or not CASES[name].images), name
