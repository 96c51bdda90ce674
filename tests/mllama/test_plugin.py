"""The parts of the plugin that need no vLLM."""

import sys
from importlib import import_module
from importlib.metadata import entry_points

import httpx
import pytest
from starlette.responses import JSONResponse

IMAGE = 9


@pytest.fixture
def plugin(with_plugin, monkeypatch):
    monkeypatch.syspath_prepend(with_plugin["PYTHONPATH"])
    yield import_module("sherlock_mllama")
    for name in [name for name in sys.modules if name.startswith("sherlock_mllama")]:
        del sys.modules[name]


def test_vllm_would_find_it(plugin):
    assert [each.load() for each in entry_points(group="vllm.general_plugins")] == [plugin.register]


def test_a_token_sees_only_the_tiles_of_its_own_request(plugin):
    prompts = [[1, 1], [1, IMAGE, 1], [1], [1, IMAGE, 1, IMAGE]]
    seen = import_module("sherlock_mllama.masks").visibility(
        prompts, [[], [1], [], [1, 2]], IMAGE, 2
    )
    rows = ["".join(".x"[tile] for tile in row) for row in seen.tiles.tolist()]
    assert rows[2:5] == ["xx....", "x.....", "x....."]
    assert rows[6:] == ["..xxxx", "..x...", "..x...", "....xx"]
    assert seen.follows_image.nonzero().flatten().tolist() == [3, 4, 7, 8, 9]
    assert seen.kept == [(0, 1), (4, 6)]


async def test_it_announces_itself_only_if_it_has_loaded(plugin):
    with pytest.raises(ImportError, match="has not loaded"):
        import_module("sherlock_mllama.announce")
    plugin.is_registered = True
    app = import_module("sherlock_mllama.announce").Repaired(JSONResponse({"data": [{"id": "a"}]}))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
        replies = [await http.get(f"http://vllm/v1/{path}") for path in ("models", "other")]
    assert [each.json()["data"] for each in replies] == [
        [{"id": "a", "mllama_repaired": True}],
        [{"id": "a"}],
    ]
    assert int(replies[0].headers["content-length"]) == len(replies[0].content)
