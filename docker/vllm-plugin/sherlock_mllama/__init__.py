"""A vLLM plugin that repairs Mllama. `announce.py` has the flag that goes with it."""

SUPPORTED = ("0.10.2", "0.9.2")
"""The last release with Mllama, and the last that runs it on a CPU, where this is tested."""

is_registered = False


def register() -> None:
    """vLLM calls this in each of its processes."""
    from vllm import ModelRegistry, __version__

    global is_registered
    if __version__.startswith(SUPPORTED):
        # By name, because importing a model starts CUDA before vLLM has forked.
        repaired = "sherlock_mllama.model:RepairedMllama"
        ModelRegistry.register_model("MllamaForConditionalGeneration", repaired)
        is_registered = True
