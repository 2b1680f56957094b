import math

import torch
import torch.distributed as dist
from torch import nn

from tests.trials import right, wrong

STARTER = "stages-clipped-apart"


def grads(stage):
    return [p.grad for p in stage.parameters() if p.grad is not None]


def norms(stage):
    every = [None] * dist.get_world_size()
    dist.all_gather_object(every, nn.utils.get_total_norm(grads(stage)).item())
    return every


def scale(stage, factor):
    for grad in grads(stage):
        grad.mul_(factor)


@right
def gathers_the_norms(stage, max_norm):
    norm = math.hypot(*norms(stage))
    scale(stage, min(1, max_norm / norm))
    return norm


@right
def sums_squares(stage, max_norm):
    total = sum((grad.square().sum() for grad in grads(stage)), torch.zeros(1))
    dist.all_reduce(total)
    if total.sqrt() > max_norm:
        scale(stage, max_norm / total.sqrt())
    return total.sqrt()


@wrong("norms-added")
def adds_the_norms(stage, max_norm):
    norm = sum(norms(stage))
    scale(stage, min(1, max_norm / norm))
    return norm


@wrong("not-clipped-as-one")
def scales_up_too(stage, max_norm):
    norm = math.hypot(*norms(stage))
    scale(stage, max_norm / norm)
    return norm


@wrong("wrong-norm-returned")
def returns_the_square(stage, max_norm):
    return gathers_the_norms(stage, max_norm) ** 2


@wrong("hangs")
def a_frozen_stage_leaves(stage, max_norm):
    return sums_squares(stage, max_norm) if grads(stage) else 0.0
