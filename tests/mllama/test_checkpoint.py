"""A checkpoint that the recipe wrote for Mllama, on a real vLLM behind the gateway."""

import httpx

from sherlock_infer import connect
from tests.mllama.outside import program, vllm_serving
from tests.servers import serving
from training.presets import load_settings
from training.recipe import Recipe
from training.serving import PLUGIN_FLAGS


async def test_it_answers_in_each_main_mode_as_the_embedded_engine_does(
    mllama, with_plugin, tmp_path
):
    program("SHERLOCK_TEST_MLLAMA_VLLM")
    settings = load_settings("smoke", ["control=sft", "profile.max_tokens=300", "sft.epochs=4"])
    base = settings.base.model_copy(update={"model": str(mllama), "tiny": False, "tile": None})
    recipe = Recipe(settings.model_copy(update={"base": base}), tmp_path)
    recipe.build("sft")
    checkpoint, example = tmp_path / "sft", recipe.splits["held_out"][0]
    options = {"temperature": 0, "rounds": 1, "select": "last"}
    with (
        vllm_serving(checkpoint, *PLUGIN_FLAGS, environment=with_plugin) as backend,
        serving("--backend", backend, "--verifier-backend", "self") as gateway,
    ):
        async with (
            connect(model=str(checkpoint), verifier_model="self") as embedded,
            httpx.AsyncClient(base_url=gateway, timeout=300) as http,
        ):
            image = await embedded.media.load(recipe.splits.images / example.images[0])
            for mode in ("direct", "correct", "verify"):
                body = {"image": image.url, "question": example.question, **options}
                served = (await http.post(f"/v1/sherlock/{mode}", json=body)).json()
                expected = await embedded.ask(image.pixels, example.question, mode=mode, **options)
                texts = [attempt["text"] for attempt in served["attempts"]]
                assert (served["attempts"][0]["review"] is not None) == (mode == "verify")
                assert served["stop_reason"] != "engine_error"
                assert "<SUMMARY>" in texts[0]
                assert texts == [attempt.text for attempt in expected.attempts]
