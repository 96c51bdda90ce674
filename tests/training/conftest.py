from functools import cache

import pytest


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """From an architecture's name to the folder of a tiny random model."""
    from tests.tiny_models import tiny_model

    return cache(lambda name: tiny_model(name, tmp_path_factory.mktemp(name)))
