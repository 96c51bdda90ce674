"""The real models that engine tests run on."""

import os
from pathlib import Path

import pytest

ONE_TILE = str(Path(__file__).parents[1] / "one_tile.toml")
VLLM_URL = os.environ.get("SHERLOCK_TEST_VLLM_URL", "")
PLAIN_URL = os.environ.get("SHERLOCK_TEST_PLAIN_URL", "")
"""A server that is not vLLM, such as llama.cpp."""
ON_PLAIN = [pytest.mark.skipif(not PLAIN_URL, reason="SHERLOCK_TEST_PLAIN_URL is not set")]
ON_VLLM = [
    pytest.mark.vllm,
    pytest.mark.skipif(not VLLM_URL, reason="SHERLOCK_TEST_VLLM_URL is not set"),
]
