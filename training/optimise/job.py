"""One stage's training, as its processes are told it, and the files that they leave."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sherlock_infer.profiles import Profile
from sherlock_infer.storage.journal import read_journal
from training.settings import Settings, Trained

FEATURES = "features"
"""The folder of encoded images, beside those of the stages."""


class Step(BaseModel):
    format_version: Literal[1] = 1
    step: int
    lr: float
    grad_norm: float
    seconds: float
    means: dict[str, float]


class Job(BaseModel):
    format_version: Literal[1] = 1
    stage: Trained
    settings: Settings
    profile: Profile
    start: Path
    image_folder: Path
    folder: Path

    @property
    def examples(self) -> Path:
        return self.folder / "examples.jsonl"

    @property
    def dropped(self) -> Path:
        return self.folder / "dropped.jsonl"

    @property
    def reference(self) -> Path:
        return self.folder / "reference.jsonl"

    @property
    def features(self) -> Path:
        return self.folder.with_name(FEATURES)

    @property
    def snapshots(self) -> Path:
        return self.folder / "snapshots"

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    @property
    def weights(self) -> Path:
        return self.folder / "weights"

    def steps(self) -> list[Step]:
        """A step that was taken again after a resume counts as it was taken last."""
        return list({step.step: step for step in read_journal(self.log, Step)}.values())
