"""A key-value cache layer with room to spare. transformers' own is copied whole for each token."""

import copy
from typing import Any, Self

import torch
from transformers.cache_utils import DynamicLayer

_SPARE_TOKENS = 64


class GrowingLayer(DynamicLayer):  # type: ignore[misc]
    keys: torch.Tensor
    values: torch.Tensor
    _room: tuple[torch.Tensor, ...] = ()
    """What `keys` and `values` are the start of, while no other layer reads it."""

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[2]
        if not self._room or self._room[0].shape[2] < end:
            self._room = tuple(
                new.new_empty(*new.shape[:2], end + _SPARE_TOKENS, new.shape[3])
                for new in (keys, values)
            )
            if start:
                self._write(0, self.keys, self.values)
        self._write(start, keys, values)
        self.keys, self.values = (room.narrow(2, 0, end) for room in self._room)
        return self.keys, self.values

    def reorder_cache(self, rows: torch.Tensor) -> None:
        self._room = ()
        super().reorder_cache(rows)

    def fork(self) -> Self:
        """The two share their tensors, and each moves to new ones before it writes."""
        self._room = ()
        return copy.copy(self)

    def _write(self, start: int, *states: torch.Tensor) -> None:
        for room, new in zip(self._room, states, strict=True):
            room.narrow(2, start, new.shape[2]).copy_(new)
