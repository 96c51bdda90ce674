"""The state of a stage in mid-training. It can be resumed by any number of processes."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import torch.distributed.checkpoint as dcp
from accelerate import PartialState
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_state_dict,
    set_state_dict,
)

_LEARNED_ONLY = StateDictOptions(ignore_frozen_params=True, strict=False)

# One process is as good as several here.
warnings.filterwarnings("ignore", "torch.distributed is disabled")


class Snapshots:
    def __init__(self, folder: Path, model: Any, optimizer: Any, world: PartialState) -> None:
        self._folder, self._model, self._optimizer, self._world = folder, model, optimizer, world

    def restore(self) -> int:
        """Load the latest, if there is one. Returns the number of steps that it had taken."""
        step = max((int(path.name) for path in self._folder.glob("[0-9]*")), default=0)
        if step:
            state = self._state()
            dcp.load(state, checkpoint_id=self._folder / str(step))  # type: ignore[attr-defined]
            set_state_dict(self._model, self._optimizer, **state, options=_LEARNED_ONLY)
        return step

    def save(self, step: int) -> None:
        unfinished = self._folder / "unfinished"
        dcp.save(self._state(), checkpoint_id=unfinished)  # type: ignore[attr-defined]
        if self._world.is_main_process:
            latest = unfinished.rename(self._folder / str(step))
            for older in set(self._folder.iterdir()) - {latest}:
                shutil.rmtree(older)
        self._world.wait_for_everyone()

    def _state(self) -> dict[str, Any]:
        weights, moments = get_state_dict(self._model, self._optimizer, options=_LEARNED_ONLY)
        return {"model_state_dict": weights, "optim_state_dict": moments}
