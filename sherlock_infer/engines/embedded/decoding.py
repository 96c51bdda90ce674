"""The decoding loop: samples of one prompt go as a batch, and a lone reply follows its draft."""

import torch

from sherlock_infer.engines.embedded.context import Context
from sherlock_infer.engines.embedded.reply import Reply
from sherlock_infer.engines.embedded.speculation import DraftFollower


def decode(context: Context, logits: torch.Tensor, replies: list[Reply], draft: list[int]) -> None:
    """`context` has read the prompt, once for all the replies, and `logits` follow it."""
    follower = DraftFollower(draft if context.can_forget else [])
    rows = [0] * len(replies)
    proposal: list[int] = []
    while True:
        for reply, row in zip(replies, rows, strict=True):
            held = reply.extend(logits[row], proposal)
        context.forget(len(proposal) - held)
        # Asked once each: another thread may cancel a reply at any moment.
        still_open = [index for index, reply in enumerate(replies) if reply.is_open]
        if not still_open:
            return
        replies, rows = [replies[i] for i in still_open], [rows[i] for i in still_open]
        if rows != list(range(len(logits))):
            context.keep_rows(rows)
            rows = list(range(len(replies)))
        lone = replies[0] if len(replies) == 1 else None
        proposal = follower.propose(lone.tokens)[: lone.room - 1] if lone else []
        inputs = [[reply.tokens[-1], *proposal] for reply in replies]
        logits = context.read(inputs, logits_to_keep=1 + len(proposal))
