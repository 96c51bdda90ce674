"""Which image tiles each token of a batch may see. vLLM lays requests end to end, and tiles too."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from transformers.models.mllama.processing_mllama import get_cross_attention_token_mask


@dataclass(frozen=True)
class Visibility:
    tiles: torch.Tensor
    """For each token and tile, whether the one attends to the other."""
    follows_image: torch.Tensor
    """For each token, whether an image of its own request has come by then."""
    kept: list[tuple[int, int]]
    """The ranges of tiles that the replies go on to attend to."""


def visibility(
    prompts: Sequence[list[int]], tile_counts: Sequence[list[int]], image_token: int, slots: int
) -> Visibility:
    """`tile_counts` has each prompt's images. An image takes `slots` tiles, padding included."""
    tokens, images = sum(map(len, prompts)), sum(map(len, tile_counts))
    tiles = torch.zeros(tokens, images * slots, dtype=torch.bool)
    follows_image = torch.zeros(tokens, dtype=torch.bool)
    kept = []
    row = column = 0
    for prompt, counts in zip(prompts, tile_counts, strict=True):
        rows = slice(row, row + len(prompt))
        own = tiles[rows, column : column + len(counts) * slots]
        # The memory profile's dummy prompts may have images that no token stands for.
        for index, (start, end) in enumerate(get_cross_attention_token_mask(prompt, image_token)):
            first, end = index * slots, len(prompt) if end == -1 else end
            own[start:end, first : first + counts[index]] = True
            if end == len(prompt):
                kept.append((column + first, column + first + counts[index]))
        follows_image[rows] = own.any(dim=1)
        own[~follows_image[rows]] = True  # As in transformers, these see the padding too.
        row, column = rows.stop, column + own.shape[1]
    # A text-only request's attention is multiplied by zero, but an empty row could make it NaN.
    tiles[~tiles.any(dim=1)] = True
    return Visibility(tiles, follows_image, kept)
