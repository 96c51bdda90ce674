"""tests/mllama/run installs the outside programs that these fixtures need."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.mllama.cases import CASES, TOKENS, encoded_images
from tests.mllama.outside import program
from tests.tiny_models import tiny_model
from training.serving import install_plugin


@pytest.fixture(scope="session")
def mllama(tmp_path_factory):
    return tiny_model("mllama", tmp_path_factory.mktemp("mllama"))


@pytest.fixture(scope="session")
def reference(mllama, tmp_path_factory):
    """For each case: the prompt's tokens, the greedy reply's, and the logits of each step."""
    python, folder = program("SHERLOCK_TEST_TRANSFORMERS_4_45_PYTHON"), tmp_path_factory.mktemp("4")
    cases = {
        name: {
            "tokens": TOKENS,
            "images": encoded_images(prompt),
            "messages": [_message(turn) for turn in prompt.turns],
        }
        for name, prompt in CASES.items()
    }
    (folder / "in").write_text(json.dumps(cases))
    script = Path(__file__).with_name("reference.py")
    subprocess.run([python, script, mllama, folder / "in", folder / "out"], check=True)
    return json.loads((folder / "out").read_text())


@pytest.fixture(scope="session")
def with_plugin(tmp_path_factory):
    """An environment in which any vLLM finds the plugin, installed as training installs it."""
    return os.environ | {"PYTHONPATH": str(install_plugin(tmp_path_factory.mktemp("plugin")))}


def _message(turn):
    images = [{"type": "image"} for _ in turn.images]
    return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}
