"""Starts a stage's training: here, or in a process for each GPU."""

import gc
import shutil
import subprocess
import sys
from pathlib import Path

import torch

from sherlock_infer.errors import SetupError, SherlockError
from sherlock_infer.storage.files import write_atomically
from training.optimise.job import Job
from training.optimise.trainer import Trainer


def train(job: Job) -> None:
    """Leaves the merged weights in `job.weights`, and the GPUs free."""
    processes = job.settings.machine.processes
    if processes == 1:
        Trainer(job).run()
        gc.collect()
        torch.cuda.empty_cache()
        return
    write_atomically(file := job.folder / "job.json", job.model_dump_json())
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command = [*torchrun, *loopback, "-m", __name__, str(file)]
    if setpriv := shutil.which("setpriv"):  # Or a `kill -9` of ours would leave them training.
        command = [setpriv, "--pdeathsig", "TERM", *command]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=False)
    if not job.weights.exists():  # Not the exit status: torch sometimes aborts as it shuts down.
        raise SetupError(f"Training {job.stage} failed: see above. The same command resumes it.")


if __name__ == "__main__":
    try:
        trainer = Trainer(Job.model_validate_json(Path(sys.argv[1]).read_bytes()))
        trainer.run()
        trainer.world.destroy_process_group()
    except SherlockError as error:
        sys.exit(f"error: {error}")
