"""The recipe: for each stage, make its examples with the previous model, train, and publish."""

import asyncio
import shutil
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Literal

from sherlock_infer import Sherlock
from sherlock_infer.core.question import Question
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.profiles import PROFILE_FILE, Profile, prompts, save_profile
from training.base import base_profile, prepare_base, untrained
from training.data.collection import Collection
from training.data.examples import Example, counted
from training.data.generation import Generator
from training.data.sizes import ONLINE
from training.data.splits import Splits
from training.data.teaching import TYPICAL_RESPONSE, Teacher
from training.files import write_lines
from training.optimise.job import FEATURES, Job
from training.optimise.launch import train
from training.progress import say
from training.report.card import write_card
from training.serving import Models, install_vllm, open_teacher
from training.settings import STAGES, Settings, Trained

Checkpoint = Literal[Trained, "base"]


class NothingToTrainOn(InputError):
    pass


class Recipe:
    def __init__(self, settings: Settings, out: Path) -> None:
        self.settings, self.out, self.work = settings, out, out / "work"
        self.profile = base_profile(settings)
        self.splits = Splits(self.work / "data")
        if not self.splits.are_made:
            self.splits.make(settings, self.profile)
        self.labelled = self._asked("a") + self._asked("b")
        self.base = prepare_base(settings, self.profile, self.work / "base")
        vllm = install_vllm(settings.machine, self.work)
        self._models = Models(settings, vllm, self.work / FEATURES)

    @property
    def has_plain_rival(self) -> bool:
        return self.settings.report.plain and all(each.answer for each in self.labelled)

    def build(self, stage: Trained) -> None:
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

    def job(self, stage: Trained) -> Job:
        return Job(
            stage=stage,
            settings=self.settings,
            profile=self._profile(stage),
            # R0 only writes drafts: the cold start begins from the base again.
            start=self.base if stage in ("plain", "r0", "sft") else self.out / _previous(stage),
            image_folder=self.splits.images,
            folder=self.work / stage,
        )

    def serve(
        self, name: Checkpoint, *, judged: bool
    ) -> AbstractAsyncContextManager[tuple[Sherlock, Model | None]]:
        folder, profile_file = self.out / name, self.out / name / PROFILE_FILE
        if name == "base":  # It may be the hub's folder, which is not ours to write to.
            folder, profile_file = self.base, self.work / "base.toml"
            save_profile(untrained(self.profile, self.settings), profile_file)
        return self._models.serve(folder, profile_file, judged=judged)

    def _profile(self, stage: Trained) -> Profile:
        changes: dict[str, object] = {"name": f"sherlock-{stage}"}
        if stage == "plain":
            changes |= {"sections": False, "trained_to_correct": False}
            return untrained(self.profile, self.settings).model_copy(update=changes)
        changes["trained_to_correct"] = stage != "r0" and self.settings.control != "sft"
        if not (self.profile.guess or all(each.response for each in self.labelled)):
            changes["guess"] = TYPICAL_RESPONSE
        return self.profile.model_copy(update=changes)

    def _examples(self, stage: Trained) -> list[Example]:
        if stage == "plain":
            return [each.model_copy(update={"response": each.label}) for each in self.labelled]
        questions, pairs = self._questions(stage), self.settings.pairs
        if stage == "r0" or self.settings.control == "sft":
            return questions
        wanted = {"sft": None, "offline": pairs.offline}.get(stage, pairs.online)
        made = Collection(self.work / f"{stage}-data", questions, wanted)
        if made.untried:
            asyncio.run(self._generate(stage, made))
        kept = _kept(made, stage)
        if stage in ONLINE and len(kept) < pairs.online:
            say(f"{stage}: the questions ran out short of {pairs.online} pairs")
        return kept

    def _questions(self, stage: Trained) -> list[Example]:
        if stage in ONLINE:
            return self._asked(stage)
        if stage != "sft":
            return self._with_responses("a")
        both = self.settings.control != "none"
        return self._with_responses("b") + (self._with_responses("a") if both else [])

    def _asked(self, split: str) -> list[Example]:
        """With each row's schema in its question, as a server puts it."""
        examples = self.splits[split]
        asked = [
            prompts.with_schema(self.profile, Question(x.question), x.json_schema) for x in examples
        ]
        return [
            x.model_copy(update={"question": q.text}) for x, q in zip(examples, asked, strict=True)
        ]

    def _with_responses(self, split: str) -> list[Example]:
        examples = self._asked(split)
        if not (short := [each for each in examples if not each.response]):
            return examples
        made = Collection(self.work / "teacher-data" / split, short, None)
        if made.untried:
            asyncio.run(self._teach(made, f"teacher: set {split.upper()}"))
        return [each for each in examples if each.response] + _kept(made, f"set {split.upper()}")

    async def _teach(self, made: Collection, label: str) -> None:
        settings, concurrency = self.settings.teacher, self.settings.machine.concurrency
        teacher = partial(Teacher, settings=self.settings, image_folder=self.splits.images)
        if settings.backend:
            async with open_teacher(settings) as model:
                await made.fill(teacher(model).ask, concurrency, label)
        else:
            async with self.serve("base", judged=False) as (model, _):
                await made.fill(teacher(model).lead, concurrency, label)

    async def _generate(self, stage: Trained, made: Collection) -> None:
        async with self.serve(_previous(stage), judged=stage in ONLINE) as (model, judge):
            generator = Generator(model, self.settings, self.splits.images, judge)
            labelled = {"sft": generator.add_draft, "offline": generator.offline_pair}
            make = labelled.get(stage, generator.online_pair)
            await made.fill(make, self.settings.machine.concurrency, f"{stage}: generating")


def _previous(stage: Trained) -> Trained:
    return STAGES[STAGES.index(stage) - 1]


def _kept(made: Collection, name: str) -> list[Example]:
    say(f"{name}: kept {len(made.kept)} examples. Dropped: {counted(made.dropped)}")
    if not made.kept:
        raise NothingToTrainOn(
            f"{name} has nothing to train on: all {len(made.dropped)} tries were dropped "
            f"({counted(made.dropped)}). {made.dropped_file} names them."
        )
    return made.kept
