"""The speed and memory of a preset's training steps, on one GPU.

Where the preset has several GPUs, this process is the first of them and its peers are stand-ins.
It holds its own shard and does its own share of each batch, and no time goes to communication.
"""

import argparse
import math
import os
import resource
import statistics
import tempfile
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.distributed.fsdp import FSDPModule
from torch.testing._internal.distributed.fake_pg import FakeStore

from benchmarks.preference_pairs import made_up_pair
from training.base import base_profile, prepare_base
from training.data.examples import Example
from training.optimise.job import Job
from training.optimise.layouts import as_tree
from training.optimise.trainer import Trainer
from training.presets import load_settings
from training.settings import Settings

_REASONING_SENTENCES = 24
_WIDEST_PAIR = 1
"""An online pair that is cut early, so that its rows share least."""


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks steps", description=__doc__)
    parser.add_argument("preset")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--steps", type=int, default=3, help="Of each kind. The median is shown.")
    parser.add_argument("--share", type=int, default=4, help="Examples for each GPU in a step.")
    options = parser.parse_args(argv)
    # A real run has far more images than the cache has room for.
    settings = load_settings(options.preset, ["machine.feature_cache_mb=0", *options.set])
    with tempfile.TemporaryDirectory() as folder:
        trainer = _first_of_its_peers(settings, Path(folder))
        pairs = [_paired(number) for number in range(options.share)]
        batches = {
            "an answer": [_supervised(each, corrects=False) for each in pairs],
            "an answer and a correction": [_supervised(each, corrects=True) for each in pairs],
            "a pair": pairs,
            "the longest pair": [_longest(trainer)],
        }
        print("| example | tokens | seconds | peak GiB | first loss |\n|" + " --- |" * 5)
        for name, batch in batches.items():
            print(f"| {name} | {_measure(trainer, batch, options.steps)} |", flush=True)
        seconds = _timed(trainer.save)
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"\nThe checkpoint took {seconds:.0f} s. The host's memory peaked at {host:.0f} GiB.")


def _first_of_its_peers(settings: Settings, folder: Path) -> Trainer:
    if (processes := settings.machine.processes) > 1:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(processes))
        os.environ["LOCAL_WORLD_SIZE"] = str(processes)
        torch.distributed.init_process_group(
            "fake", rank=0, world_size=processes, store=FakeStore()
        )
    edge = math.isqrt(settings.data.max_pixels)
    Image.effect_noise((edge, edge), 64).save(folder / "noise.png")
    profile = base_profile(settings)
    start = prepare_base(settings, profile, folder / "base")
    (work := folder / "stage").mkdir()
    trainer = Trainer(
        Job(
            stage="offline",
            settings=settings,
            profile=profile,
            start=start,
            image_folder=folder,
            folder=work,
        )
    )
    for module in trainer.model.modules():
        if isinstance(module, FSDPModule):
            module.set_custom_reduce_scatter(_OwnGradients())  # type: ignore[arg-type]
    return trainer


class _OwnGradients:
    """torch's stand-in peers repeat our shard of the weights, but leave the gradients unwritten."""

    allocate = staticmethod(torch.empty)

    def __call__(self, output_tensor: torch.Tensor, input_tensor: torch.Tensor, **_: Any) -> None:
        output_tensor.copy_(input_tensor[: len(output_tensor)])


def _paired(number: int, sentences: int = _REASONING_SENTENCES) -> Example:
    question, pair = "What is the total value?", made_up_pair(number, sentences)
    return Example(id=f"{number}-{sentences}", question=question, images=("noise.png",), pair=pair)


def _supervised(example: Example, *, corrects: bool) -> Example:
    assert example.pair is not None
    draft = example.pair.rejected if corrects else None
    changes = {"pair": None, "response": example.pair.chosen, "draft": draft}
    return example.model_copy(update=changes)


def _longest(trainer: Trainer) -> Example:
    """The pair that takes most memory, of those that `tuning.max_length` lets through."""

    def length(sentences: int) -> int:
        rows = trainer.encode(_paired(_WIDEST_PAIR, sentences)).rows
        return max(len(row.tokens) for row in rows)

    limit = trainer.settings.tuning.max_length
    return _paired(_WIDEST_PAIR, bisect_right(range(limit // 8), limit, key=length) - 1)


def _measure(trainer: Trainer, share: list[Example], steps: int) -> str:
    """Tokens and seconds are for one example. The reference's pass is made once, and left out."""
    batch = [each for each in share for _ in range(trainer.world.num_processes)]
    tokens = statistics.mean(as_tree(trainer.encode(each).rows).tokens.numel() for each in share)
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    trainer.score_reference([each for each in batch if each.pair])
    losses: list[float] = []

    def step(number: int) -> None:
        losses.append(trainer.step(number, batch, trainer.settings.offline.lr).means["loss"])

    seconds = statistics.median(_timed(partial(step, number)) for number in range(steps))
    peak = torch.cuda.max_memory_allocated() / 2**30
    return f"{tokens:.0f} | {seconds / len(share):.2f} | {peak:.1f} | {losses[0]:.4f}"


def _timed(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started
