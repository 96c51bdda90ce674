"""A preference step in training's layout, against the authors' twenty padded rows a pair."""

import argparse
import copy
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from torch.nn.utils.rnn import pad_sequence

from benchmarks.preference_pairs import made_up_pair
from sherlock_infer.engines.embedded.loading import load_processor
from training.base import base_profile, prepare_base
from training.data.digits import make_problem
from training.data.examples import Example
from training.optimise.layouts import as_tree
from training.optimise.losses import preference_loss
from training.optimise.policy import load_policy
from training.optimise.rows import Encoded, Encoder
from training.optimise.scoring import Scorer
from training.presets import load_settings
from training.settings import Settings

_LINE = "| {} | {seconds:.1f} | {cpu:.1f} | {gb:.1f} | {tokens} | {loss:.6f} |"


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks training", description=__doc__)
    parser.add_argument("--pairs", type=int, default=2, help="Offline and online by turns.")
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    parser.add_argument("--tile", type=int, default=512, help="SmolVLM-256M's own is 512.")
    parser.add_argument("--tiny", action="store_true", help="A tiny model, to try the benchmark.")
    options = parser.parse_args(argv)
    changes = [
        f"base={{tile={options.tile}, tiny={str(options.tiny).lower()}}}",
        f"tuning={{lora_rank=0, precision='{options.precision}'}}",
        f"machine={{gradient_checkpointing=true, gpus={int(torch.cuda.is_available())}}}",
    ]
    # The paper's loss and the full correction prompt, on the model of the cpu preset.
    settings = load_settings("cpu", [*changes, "loss.weights=released_code"])
    settings = settings.model_copy(update={"profile": {}})
    # A fresh process for each side, so that each has a peak memory of its own.
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        authors, ours = [
            pool.submit(_step, settings, Path(folder), options.pairs, side).result()
            for side in ("authors", "ours")
        ]
        theirs, mine = (torch.load(Path(folder, side)) for side in ("authors", "ours"))
    print(
        "| layout | seconds | CPU seconds | peak memory, GB | policy tokens | loss |\n|"
        + " --- |" * 6
    )
    for name, side in (("authors'", authors), ("ours", ours)):
        print(_LINE.format(name, **side))
    print(f"\n{authors['seconds'] / ours['seconds']:.1f} times faster, in {options.precision}.")
    print(f"The gradients differ by {(theirs - mine).norm() / theirs.norm():.1e} of their norm.")


def _step(settings: Settings, folder: Path, pairs: int, side: str) -> dict[str, float]:
    """One update, with its reference scores. The side's gradients are left in `folder`."""
    profile, precision = base_profile(settings), getattr(torch, settings.tuning.precision)
    start = prepare_base(settings, profile, folder / "base")
    model = load_policy(start, settings, PartialState())
    encode = Encoder(load_processor(str(start), profile), profile, folder)
    batch = [encode(_example(settings, folder, number)) for number in range(pairs)]
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    score: Callable[[Encoded], torch.Tensor]
    reference: Callable[[Encoded], torch.Tensor]
    if side == "ours":
        score = reference = Scorer(model, precision, settings.machine.feature_cache_mb << 20)
        tokens = sum(as_tree(each.rows).tokens.numel() for each in batch)
    else:
        frozen = copy.deepcopy(model).to(precision)
        score, reference = (_padded_rows(each, precision) for each in (model, frozen))
        tokens = sum(10 * max(len(row.tokens) for row in each.rows) for each in batch)
    started = _clocks()
    with torch.no_grad():
        references = [reference(each).cpu() for each in batch]
        spent = _clocks() - started
        torch.manual_seed(0)
        for weight in weights:  # As in mid-training: at the reference, any layout's loss is equal.
            weight += 1e-3 * torch.randn_like(weight)
    started, total = _clocks(), 0.0
    for each, scores in zip(batch, references, strict=True):
        pair = each.example.pair
        assert pair is not None
        terms = preference_loss(score(each).cpu(), scores, pair.cut, pair.noise, settings.loss)
        (terms["loss"] / pairs).backward()  # type: ignore[no-untyped-call]
        total += terms["loss"].item() / pairs
    torch.optim.AdamW(weights, weight_decay=0).step()
    weights[0].sum().item()  # Waits for a GPU.
    seconds, cpu = (spent + _clocks() - started).tolist()
    peak = (
        torch.cuda.max_memory_allocated()
        or 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )
    torch.save(torch.cat([weight.grad.flatten().cpu() for weight in weights]), folder / side)
    return {"seconds": seconds, "cpu": cpu, "gb": peak / 1e9, "tokens": tokens, "loss": total}


def _clocks() -> torch.Tensor:
    return torch.tensor([time.perf_counter(), time.process_time()], dtype=torch.float64)


def _padded_rows(model: Any, precision: torch.dtype) -> Callable[[Encoded], torch.Tensor]:
    """Ten whole rows, each with its own copy of the image, and logits at every position."""

    def score(encoded: Encoded) -> torch.Tensor:
        rows = encoded.rows
        tokens = pad_sequence([torch.tensor(row.tokens) for row in rows], batch_first=True)
        columns = torch.arange(tokens.shape[1])
        real = columns < torch.tensor([[len(row.tokens)] for row in rows])
        scored = real & (columns >= torch.tensor([[len(row.given)] for row in rows]))
        inputs = {name: torch.cat([value] * len(rows)) for name, value in encoded.inputs.items()}
        inputs |= {"input_ids": tokens, "attention_mask": real.long()}
        inputs = {name: value.to(model.device) for name, value in inputs.items()}
        with torch.autocast(model.device.type, precision, precision != torch.float32):
            logits = model(**inputs, use_cache=False).logits[:, :-1]
        logprobs = logits.float().log_softmax(-1).gather(2, inputs["input_ids"][:, 1:, None])
        sums: torch.Tensor = (logprobs[..., 0] * scored[:, 1:].to(model.device)).sum(1)
        return sums

    return score


def _example(settings: Settings, folder: Path, number: int) -> Example:
    image, question, _ = make_problem(settings.data, 0, number)
    image.save(folder / f"{number}.png")
    pair = made_up_pair(number)
    return Example(id=str(number), question=question, images=(f"{number}.png",), pair=pair)
