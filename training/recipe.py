"""The recipe: for each stage, make its examples with the previous model, train, and publish."""

import asyncio
import shutil
from pathlib import Path

from sherlock_infer.errors import InputError
from sherlock_infer.profiles import PROFILE_FILE, save_profile
from training.base import base_profile, prepare_base
from training.data.collection import Collection
from training.data.examples import Example
from training.data.generation import Generator
from training.data.splits import Splits, counted
from training.files import write_lines
from training.optimise.job import Job
from training.optimise.launch import train
from training.progress import say
from training.report.card import write_card
from training.serving import install_vllm, open_judge, serve
from training.settings import STAGES, Settings, Stage


class Recipe:
    def __init__(self, settings: Settings, out: Path) -> None:
        self.settings, self.out, self.work = settings, out, out / "work"
        self.profile = base_profile(settings)
        self.splits = Splits(self.work / "data")
        if not self.splits.are_made or len(self.splits["iter2"]) != settings.pairs.tries:
            self.splits.make(settings.data, settings.pairs.tries, settings.seed, self.profile)
        self.base = prepare_base(settings, self.profile, self.work / "base")
        self.vllm = install_vllm(settings.machine, self.work)

    def build(self, stage: Stage) -> None:
        if (self.out / stage).exists():
            say(f"{stage}: already finished")
            return
        job = self.job(stage)
        if not job.weights.exists():
            examples = self._examples(stage)
            job.folder.mkdir(exist_ok=True)
            write_lines(job.examples, examples)
            train(job)
        save_profile(job.profile, job.weights / PROFILE_FILE)
        write_card(job, job.weights)
        shutil.rmtree(job.snapshots, ignore_errors=True)
        job.weights.rename(self.out / stage)
        say(f"{stage}: saved in {self.out / stage}")

    def job(self, stage: Stage) -> Job:
        corrects = stage != "r0" and self.settings.control != "sft"
        changes = {"name": f"sherlock-{stage}", "trained_to_correct": corrects}
        return Job(
            stage=stage,
            settings=self.settings,
            profile=self.profile.model_copy(update=changes),
            # R0 only writes drafts: the cold start begins from the base again.
            start=self.base if stage in ("r0", "sft") else self._previous(stage),
            image_folder=self.splits.images,
            folder=self.work / stage,
        )

    def _collection(self, stage: Stage) -> Collection | None:
        """What the previous model made for this stage, unless it trains on labels alone."""
        if stage == "r0" or self.settings.control == "sft":
            return None
        pairs = self.settings.pairs
        wanted = {"sft": None, "offline": pairs.offline}.get(stage, pairs.online)
        return Collection(self.work / f"{stage}-data", self._questions(stage), wanted)

    def _questions(self, stage: Stage) -> list[Example]:
        if stage == "sft":
            return self.splits["b"] + (self.splits["a"] if self.settings.control != "none" else [])
        return self.splits["a" if stage in ("r0", "offline") else stage]

    def _examples(self, stage: Stage) -> list[Example]:
        if (made := self._collection(stage)) is None:
            return self._questions(stage)
        if made.untried:
            asyncio.run(self._generate(stage, made))
        say(f"{stage}: kept {len(made.kept)} examples. Dropped: {counted(made.dropped)}")
        if not made.kept:
            raise InputError(
                f"{stage} has nothing to train on: all {len(made.dropped)} tries were dropped "
                f"({counted(made.dropped)}). {made.dropped_file} names them."
            )
        if stage in ("iter1", "iter2") and len(made.kept) < self.settings.pairs.online:
            say(f"{stage}: pairs.tries ran out short of {self.settings.pairs.online} pairs")
        return made.kept

    async def _generate(self, stage: Stage, made: Collection) -> None:
        async with (
            open_judge(self.settings) as judge,
            serve(self._previous(stage), self.settings, self.vllm) as model,
        ):
            generator = Generator(model, self.settings, self.splits.images, judge)
            labelled = {"sft": generator.add_draft, "offline": generator.offline_pair}
            make = labelled.get(stage, generator.online_pair)
            await made.fill(make, self.settings.machine.concurrency, f"{stage}: generating")

    def _previous(self, stage: Stage) -> Path:
        return self.out / STAGES[STAGES.index(stage) - 1]
