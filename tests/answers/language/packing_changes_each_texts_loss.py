import torch

from tests.trials import right, wrong

STARTER = "packed-texts-mix"


def steps(lengths):
    return torch.cat([torch.arange(n) for n in lengths])


def blocks(lengths):
    return torch.block_diag(*(torch.ones(n, n) for n in lengths))


@right
def by_blocks(lengths):
    return steps(lengths), blocks(lengths).tril().bool()


@right
def by_age(lengths):
    age = torch.arange(sum(lengths))[:, None] - torch.arange(sum(lengths))
    return steps(lengths), (age >= 0) & (age <= steps(lengths)[:, None])


@wrong("future-seen")
def whole_blocks(lengths):
    return steps(lengths), blocks(lengths).bool()


@wrong("future-seen")
def compares_positions(lengths):
    return steps(lengths), steps(lengths)[:, None] >= steps(lengths)


@wrong("wrong-dtype")
def floats(lengths):
    return steps(lengths), blocks(lengths).tril()


@wrong("wrong-values")
def hides_itself(lengths):
    return steps(lengths), blocks(lengths).tril(-1).bool()
