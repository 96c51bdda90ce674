from contextlib import AsyncExitStack

import pytest

from sherlock_infer.errors import InputError
from sherlock_infer.media import fetching
from tests.server.harness import running


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    """Generated requests hold any URL. tests/media has the downloads, from its own mock."""

    async def refuse(*_):
        raise InputError("nothing is fetched in these tests.", code="invalid_image_url")

    monkeypatch.setattr(fetching, "fetch", refuse)


@pytest.fixture
async def serve():
    """Starts servers, which end with the test. It takes what `running` takes."""
    async with AsyncExitStack() as stack:
        yield lambda *args, **settings: stack.enter_async_context(running(*args, **settings))
