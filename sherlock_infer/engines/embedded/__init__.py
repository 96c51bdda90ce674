"""Runs a transformers model in this process, on a CPU or GPU."""

from concurrent.futures import ThreadPoolExecutor

from sherlock_infer.engines import CACHE_MB
from sherlock_infer.engines.embedded.engine import EmbeddedEngine
from sherlock_infer.engines.embedded.loading import download, load_model, load_processor
from sherlock_infer.engines.embedded.tuning import tune
from sherlock_infer.profiles import Profile, find_profile

__all__ = ["EmbeddedEngine", "open_embedded"]


def open_embedded(
    name: str,
    profile: Profile | None = None,
    *,
    device: str = "auto",
    dtype: str = "auto",
    cache_mb: int | None = None,
) -> EmbeddedEngine:
    """Download a model if need be, and load it. This blocks."""
    folder = download(name)
    processor = load_processor(folder, profile or find_profile(folder, name))
    # In a thread that ends, and its OpenMP threads with it. While there are more of those than
    # cores, they sleep between calls, and a token takes nearly twice as long.
    with ThreadPoolExecutor(1) as loader:
        model = loader.submit(load_model, folder, device, dtype).result()
        loader.submit(tune, model, dtype).result()
    if cache_mb is None:  # In 16 bits, half the memory holds as many images.
        cache_mb = CACHE_MB * model.dtype.itemsize // 4 if model.device.type == "cpu" else CACHE_MB
    return EmbeddedEngine(name, model, processor, source=folder, cache_bytes=cache_mb << 20)
