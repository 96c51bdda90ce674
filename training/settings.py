"""Every setting of a run. The values are in presets/, and docs/training.md describes them."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

Stage = Literal["r0", "sft", "offline", "iter1", "iter2"]
Trained = Literal[Stage, "plain"]
"""`plain` is the recipe's rival: fine-tuning on the short answers alone."""
Dtype = Literal["bfloat16", "float32"]

STAGES: tuple[Stage, ...] = get_args(Stage)
DIGITS = "digits"
"""The `data.source` that stands for the generated task."""


class Section(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Base(Section):
    model: str
    licence: str = "see the base model's own card"
    tile: int | None = Field(None, ge=64)
    """SmolVLM only: see each image as one tile of this many pixels."""
    tiny: bool = False
    """Take only the architecture, shrunk, with random weights."""


class Data(Section):
    source: str
    images: str | None = None
    unlabelled: str | None = None
    question: str | None = None
    """Asked of each unlabelled file or row that has none."""
    licence: str = "see the dataset's own terms"
    held_out: int | None = Field(None, ge=1)
    """A size that is not set follows from the data, here and in `pairs.tries`."""
    set_a: int | None = Field(None, ge=1)
    set_b: int | None = Field(None, ge=1)
    max_pixels: int = Field(768**2, ge=32**2)
    digits: int = Field(4, ge=2, le=4)
    largest_digit: int = Field(9, ge=2, le=9)


class Teacher(Section):
    """Writes the sections of a row that has only a short answer. By default it is the base."""

    backend: str | None = None
    model: str | None = None
    lead_tokens: int = Field(400, ge=5)
    """What the base may write for the three sections before the label."""

    @model_validator(mode="after")
    def _model_has_a_backend(self) -> Self:
        if self.model and not self.backend:
            raise ValueError("teacher.model names a model on teacher.backend, which is not set.")
        return self


class Pairs(Section):
    cut: Literal[1, 2, 3, 4] | None = None
    offline: int | None = Field(None, ge=1)
    online: int = Field(ge=1)
    tries: int | None = Field(None, ge=1)
    greedy_corrections: bool = False
    """The paper samples them, and a model that knows little then never agrees with itself."""
    checkers: list[str] = []
    """The user's own, as module:name. They judge an online pair, as the text checker does."""
    judge_model: str | None = None
    """Started beside each stage's model, unless `judge_backend` names one that is running."""
    judge_backend: str | None = None


class Loss(Section):
    weights: Literal["released_code", "paper_text"] = "released_code"
    terms: Literal["both", "dpo", "sc"] = "both"
    dynamic_beta: bool = True


class Tuning(Section):
    lora_rank: int = Field(0, ge=0)
    """0 trains the whole language model."""
    precision: Dtype = "bfloat16"
    """If it is not set, a run takes float32 on a processor that would only emulate bfloat16."""
    saved_as: Dtype = "bfloat16"
    max_length: int = Field(4096, ge=1)
    max_grad_norm: float = Field(1.0, gt=0)


class Schedule(Section):
    lr: float = Field(gt=0)
    batch: int = Field(ge=1)
    epochs: int = Field(1, ge=1)
    warmup: float = Field(0.0, ge=0, lt=1)


class Report(Section):
    rounds: int = Field(3, ge=1)
    shared_drafts: bool = True
    """Also have every stage correct the first stage's answers."""
    plain: bool = True
    """Where labels are short answers, also fine-tune on those alone, with the `sft` schedule."""


class Machine(Section):
    """These change how fast a run goes and not what it computes, so they may change in mid-run."""

    gpus: int = Field(0, ge=0)
    gpu_gb: float = Field(0, ge=0)
    cpu_processes: int = Field(1, ge=1)
    memory_gb: float = Field(0, ge=0)
    disk_gb: float = Field(ge=0)
    models_gb: float = Field(0, ge=0)
    """The part of `disk_gb` that models take in the hub's cache."""
    dataset_gb: float = Field(0, ge=0)
    """The same for the images of a hub dataset."""
    vllm: str = "0.36.0"
    vllm_command: str | None = None
    concurrency: int = Field(1, ge=1)
    loader_workers: int = Field(0, ge=0)
    gradient_checkpointing: bool = True
    feature_cache_mb: int = Field(2048, ge=0)
    save_minutes: float = Field(30, ge=0)

    @property
    def processes(self) -> int:
        return self.gpus or self.cpu_processes


class Settings(Section):
    format_version: Literal[1] = 1
    summary: str = ""
    needs: str = ""
    seed: int = Field(0, ge=0)
    control: Literal["none", "sft", "two_row_sft"] = "none"
    temperature: float = Field(0.7, gt=0, le=2)
    base: Base
    profile: dict[str, Any] = {}
    """Changes to the base model's profile."""
    data: Data
    teacher: Teacher = Teacher()
    pairs: Pairs
    loss: Loss = Loss()
    tuning: Tuning = Tuning()
    r0: Schedule
    sft: Schedule
    offline: Schedule
    iter1: Schedule
    iter2: Schedule
    report: Report = Report()
    machine: Machine

    @property
    def stages(self) -> tuple[Stage, ...]:
        if self.control == "sft":
            return ("sft",)
        return STAGES[:2] if self.control == "two_row_sft" else STAGES

    def schedule(self, stage: Trained) -> Schedule:
        schedule: Schedule = getattr(self, "sft" if stage == "plain" else stage)
        return schedule
