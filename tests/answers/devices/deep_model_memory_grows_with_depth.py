import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

from tests.trials import right, wrong

STARTER = "stretch-too-long"


def each(blocks, x, **options):
    for block in blocks:
        x = checkpoint(block, x, **options)
    return x


@right
def in_four_stretches(blocks, x):
    return checkpoint_sequential(blocks, min(4, len(blocks)), x, use_reentrant=False)


@right
def reentrant_with_a_marked_input(blocks, x):
    return each(blocks, x.detach().requires_grad_(), use_reentrant=True)


@wrong("stretch-too-long")
def in_two_stretches(blocks, x):
    return checkpoint_sequential(blocks, 2, x, use_reentrant=False)


@wrong("nothing-is-recomputed")
def gives_up(blocks, x):
    return nn.Sequential(*blocks)(x)


@wrong("blocks-get-no-gradient")
def reentrant(blocks, x):
    return each(blocks, x, use_reentrant=True)


@wrong("recomputed-differently")
def fresh_dropout(blocks, x):
    return each(blocks, x, use_reentrant=False, preserve_rng_state=False)


@wrong("copies-to-the-host")
def offloads(blocks, x):
    with torch.autograd.graph.save_on_cpu():
        return gives_up(blocks, x)


@wrong("dropout-switched-off")
def avoids_dropout(blocks, x):
    for block in blocks:
        x = checkpoint(block.eval(), x, use_reentrant=False)
    return x


@wrong("raised")
def needs_at_least_four_blocks(blocks, x):
    length = len(blocks) // 4
    for start in range(0, len(blocks), length):
        x = checkpoint(torch.nn.Sequential(*blocks[start : start + length]), x, use_reentrant=False)
    return x
