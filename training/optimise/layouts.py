"""Lays an example's rows out for one forward pass."""

from dataclasses import dataclass
from os.path import commonprefix

import torch
from torch.nn.utils.rnn import pad_sequence

from training.optimise.rows import Row


@dataclass(frozen=True)
class Layout:
    tokens: torch.Tensor
    depths: torch.Tensor
    """Each token's position in its own row."""
    visible: torch.Tensor
    """The attention mask."""
    predictors: list[list[tuple[int, int]]]
    """For each row's scored tokens, the line and column whose logits predict them."""


def as_tree(rows: list[Row]) -> Layout:
    """One line, on which rows that start alike share those tokens, and so their gradients.

    Sorted rows walk the tree depth first, so a token's descendants come straight after it.
    """
    tokens: list[int] = []
    depths: list[int] = []
    columns: dict[tuple[int, ...], list[int]] = {(): []}
    previous: tuple[int, ...] = ()
    for path in sorted({_inputs(row) for row in rows}):
        shared = len(commonprefix([previous, path]))  # noqa: RUF071 (tokens, not file paths)
        new = range(len(tokens), len(tokens) + len(path) - shared)
        columns[path] = [*columns[previous][:shared], *new]
        tokens += path[shared:]
        depths += range(shared, len(path))
        previous = path
    last_descendant = torch.zeros(len(tokens), dtype=torch.long)
    for walk in filter(None, columns.values()):
        last_descendant[walk] = walk[-1]
    index = torch.arange(len(tokens))
    visible = (index <= index[:, None]) & (index[:, None] <= last_descendant)
    predictors = [[(0, at) for at in columns[_inputs(row)][len(row.given) - 1 :]] for row in rows]
    return Layout(torch.tensor([tokens]), torch.tensor([depths]), visible[None, None], predictors)


def as_batch(rows: list[Row]) -> Layout:
    """A padded line for each distinct row, for a model that cannot take a tree's mask."""
    paths = list(dict.fromkeys(map(_inputs, rows)))
    tokens = pad_sequence([torch.tensor(path) for path in paths], True, padding_value=paths[0][-1])
    depths = torch.arange(tokens.shape[1]).expand_as(tokens)
    visible = depths < torch.tensor([[len(path)] for path in paths])
    predictors = [
        [(paths.index(path), at) for at in range(len(row.given) - 1, len(path))]
        for row, path in zip(rows, map(_inputs, rows), strict=True)
    ]
    return Layout(tokens, depths, visible.long(), predictors)


def _inputs(row: Row) -> tuple[int, ...]:
    return tuple(row.tokens[:-1])
