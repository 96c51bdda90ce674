"""The training loop of every stage, in one process or as one of several."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from typing import Literal

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from pydantic import BaseModel
from torch.utils.data import DataLoader

from sherlock_infer.engines.embedded.loading import load_processor
from sherlock_infer.errors import InputError, SetupError
from sherlock_infer.storage.journal import Journal, read_journal
from training.data.examples import Dropped, Example
from training.data.perturbation import seeded
from training.features import share_image_features
from training.files import new_folder, write_lines
from training.optimise.job import Job, Step
from training.optimise.losses import preference_loss
from training.optimise.merging import forget_merged
from training.optimise.policy import learned_weights, load_policy, save_merged
from training.optimise.rows import Encoded, Encoder
from training.optimise.scoring import Scorer
from training.optimise.snapshots import Snapshots
from training.progress import progress
from training.settings import Schedule

_LONGEST_WAIT = timedelta(hours=1)
"""The other processes wait while one writes a checkpoint."""


class Reference(BaseModel):
    format_version: Literal[1] = 1
    id: str
    logprobs: list[float]


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        machine = self.settings.machine
        self.world = PartialState(cpu=not machine.gpus, timeout=_LONGEST_WAIT)
        if machine.gpus and self.world.device.type != "cuda":
            raise SetupError("torch cannot use the GPUs, so this stage would train on the CPU.")
        processor = load_processor(str(job.start), job.profile)
        self.encode = Encoder(processor, job.profile, job.image_folder)
        self.model = load_policy(job.start, self.settings, self.world)
        share_image_features(self.model, job.features, machine.feature_cache_mb << 20)
        precision = getattr(torch, self.settings.tuning.precision)
        self.score = Scorer(self.model, precision, machine.feature_cache_mb << 20)
        self.learning = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.learning, weight_decay=0)
        self.reference: dict[str, list[float]] = {}

    def run(self) -> None:
        examples = self._within_length(list(read_journal(self.job.examples, Example)))
        self.score_reference([example for example in examples if example.pair])
        self._optimise(examples)
        self.save()

    def save(self) -> None:
        learned = learned_weights(self.model, self.world)
        if self.world.is_main_process:
            with new_folder(self.job.weights) as folder:
                save_merged(self.job.start, learned, self.settings.tuning, folder)
        self.world.wait_for_everyone()

    def _within_length(self, examples: list[Example]) -> list[Example]:
        """A row is never truncated: that would teach the model to stop anywhere."""
        limit, dropped = self.settings.tuning.max_length, []
        if not self.job.dropped.exists():
            for encoded, counts in self._my_share(examples, "measuring"):
                if counts and (length := max(len(row.tokens) for row in encoded.rows)) > limit:
                    reason, detail = "over the length limit", f"{length} tokens"
                    dropped.append(Dropped(id=encoded.example.id, reason=reason, detail=detail))
            dropped = gather_object(dropped)
            if self.world.is_main_process:
                write_lines(self.job.dropped, dropped)
        too_long = {each.id for each in dropped or read_journal(self.job.dropped, Dropped)}
        if len(too_long) == len(examples):
            raise InputError(f"{self.job.stage}: every example is over tuning.max_length={limit}.")
        return [example for example in examples if example.id not in too_long]

    @torch.no_grad()
    def score_reference(self, pairs: list[Example]) -> None:
        """The reference is the starting weights, so its scores are taken once, before any step."""
        stored = read_journal(self.job.reference, Reference)
        self.reference = {each.id: each.logprobs for each in stored}
        self.world.wait_for_everyone()
        missing = [example for example in pairs if example.id not in self.reference]
        with closing(Journal(self.job.reference)) as journal:
            for encoded, _ in self._my_share(missing, "reference scores"):
                mine = Reference(id=encoded.example.id, logprobs=self.score(encoded).tolist())
                for each in gather_object([mine]):
                    self.reference[each.id] = each.logprobs
                    if self.world.is_main_process:
                        journal.append(each)

    def _optimise(self, examples: list[Example]) -> None:
        schedule, main = self.settings.schedule(self.job.stage), self.world.is_main_process
        batches = list(_batches(examples, schedule, self.settings.seed))
        snapshots = Snapshots(self.job.snapshots, self.model, self.optimizer, self.world)
        done, saved_at = snapshots.restore(), time.monotonic()
        forget_merged(self.model)
        with (
            closing(Journal(self.job.log)) as log,
            progress(f"{self.job.stage}: training", len(batches), done, shown=main) as bar,
        ):
            for number, batch in enumerate(batches[done:], start=done + 1):
                step = self.step(number, batch, _rate(schedule, number, len(batches)))
                if main:
                    log.append(step)
                bar.set_postfix(loss=step.means["loss"], refresh=False)
                bar.update()
                is_due = time.monotonic() - saved_at >= 60 * self.settings.machine.save_minutes
                if number < len(batches) and any(gather_object([is_due])):
                    snapshots.save(number)
                    saved_at = time.monotonic()

    def step(self, number: int, batch: list[Example], lr: float) -> Step:
        started, sums = time.monotonic(), Counter[str]()
        for encoded, counts in self._my_share(batch):
            terms, size = self._loss(encoded)
            (terms["loss"] * counts).backward()  # type: ignore[no-untyped-call]
            if counts:
                sums.update({name: term.item() for name, term in terms.items()}, size=size)
        totals = Counter[str]()
        for each in gather_object([dict(sums)]):
            totals.update(each)
        size = totals.pop("size")
        for gradient in (weight.grad for weight in self.learning if weight.grad is not None):
            gradient *= self.world.num_processes / size  # FSDP has averaged over processes.
        norm = torch.nn.utils.clip_grad_norm_(self.learning, self.settings.tuning.max_grad_norm)
        if not math.isfinite(grad_norm := norm.item()):
            raise SetupError(f"{self.job.stage} diverged at step {number}. Try a lower lr.")
        self.optimizer.param_groups[0]["lr"] = lr
        self.optimizer.step()
        self.optimizer.zero_grad()
        forget_merged(self.model)
        means = {name: total / size for name, total in totals.items()}
        seconds = time.monotonic() - started
        return Step(step=number, lr=lr, grad_norm=grad_norm, seconds=seconds, means=means)

    def _loss(self, encoded: Encoded) -> tuple[dict[str, torch.Tensor], int]:
        """Sums, and what to average them over: pairs for a preference, else tokens."""
        logprobs, example = self.score(encoded), encoded.example
        if pair := example.pair:
            reference = logprobs.new_tensor(self.reference[example.id])
            return preference_loss(logprobs, reference, pair.cut, pair.noise, self.settings.loss), 1
        return {"loss": -logprobs.sum()}, sum(len(row.scored) for row in encoded.rows)

    def _my_share(
        self, examples: Sequence[Example], label: str = ""
    ) -> Iterator[tuple[Encoded, bool]]:
        """Shards move in step, so a process that runs out repeats one, which does not count."""
        rank, size = self.world.process_index, self.world.num_processes
        mine = [min(at + rank, len(examples) - 1) for at in range(0, len(examples), size)]
        loader = DataLoader(
            [examples[index] for index in mine],  # type: ignore[arg-type, var-annotated]
            batch_size=None,
            collate_fn=self.encode,  # type: ignore[arg-type]
            num_workers=self.settings.machine.loader_workers,
        )
        shown = bool(label and mine) and self.world.is_main_process
        with progress(f"{self.job.stage}: {label}", len(mine), shown=shown) as bar:
            for turn, encoded in enumerate(loader):
                yield encoded, turn * size + rank < len(examples)
                bar.update()


def _batches(examples: list[Example], schedule: Schedule, seed: int) -> Iterator[list[Example]]:
    # In supervised stages the batch counts rows, and an example with a draft is two.
    size = math.ceil(schedule.batch / (1 if examples[0].draft is None else 2))
    for epoch in range(schedule.epochs):
        order = seeded(seed, "epoch", epoch).permutation(len(examples))
        for at in range(0, len(order), size):
            yield [examples[index] for index in order[at : at + size]]


def _rate(schedule: Schedule, step: int, steps: int) -> float:
    """A linear warm-up, then cosine decay. Steps count from 1, and none has a rate of zero."""
    warm = math.ceil(schedule.warmup * steps)
    if step <= warm:
        return schedule.lr * step / warm
    return schedule.lr * (1 + math.cos(math.pi * (step - 1 - warm) / (steps - warm))) / 2
