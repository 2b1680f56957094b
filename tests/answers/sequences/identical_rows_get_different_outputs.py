import torch

from tests.trials import right, wrong

STARTER = "reshape-for-permute"


@right
def stacked(gru, start, x):
    return gru(x, torch.stack([start] * len(x), dim=1))[0]


@right
def row_by_row(gru, start, x):
    return torch.stack([gru(row, start)[0] for row in x])


@wrong("state-has-wrong-shape")
def batch_first(gru, start, x):
    return gru(x, start.repeat(len(x), 1, 1))[0]


@wrong("start-ignored")
def from_zeros(gru, start, x):
    return gru(x)[0]


@wrong("graph-is-cut")
def detached(gru, start, x):
    return stacked(gru, start.detach(), x)


@wrong("layers-share-a-start")
def only_the_first(gru, start, x):
    return gru(x, start[0].repeat(len(start), len(x), 1))[0]
