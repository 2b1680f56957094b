import torch

from tests.trials import right, wrong

STARTER = "top-p-falls-short"


def normalised(x):
    return x / x.sum(1, keepdim=True)


def above(chances):
    return (chances[:, None] * (chances[:, None] > chances[..., None])).sum(2)


@right
def without_sorting(chances, p):
    return normalised(chances * (above(chances) < p))


@right
def by_counting(chances, p):
    values, order = chances.sort(descending=True)
    return normalised(chances * (order.argsort(1) <= (values.cumsum(1) < p).sum(1, keepdim=True)))


@wrong("top-p-falls-short")
def only_saves_the_first(chances, p):
    return normalised(chances * ((above(chances) + chances <= p) | (above(chances) == 0)))


@wrong("top-p-keeps-too-many")
def goes_past_p(chances, p):
    return normalised(chances * (above(chances) <= p))


@wrong("not-renormalised")
def only_drops(chances, p):
    return chances * (above(chances) < p)


@wrong("rank-taken-for-token")
def stays_sorted(chances, p):
    return torch.sort(without_sorting(chances, p), descending=True).values
