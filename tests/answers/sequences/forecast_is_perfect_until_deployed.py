import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "future-leaks"


@right
def trims_the_end(x, weight, dilation):
    reach = (weight.shape[2] - 1) * dilation
    return F.conv1d(x, weight, padding=reach, dilation=dilation)[..., : x.shape[2]]


@right
def joins_zeros(x, weight, dilation):
    zeros = x.new_zeros(*x.shape[:2], (weight.shape[2] - 1) * dilation)
    return F.conv1d(torch.cat([zeros, x], dim=2), weight, dilation=dilation)


@wrong("length-changed")
def forgets_the_dilation(x, weight, dilation):
    return F.conv1d(F.pad(x, (weight.shape[2] - 1, 0)), weight, dilation=dilation)


@wrong("future-leaks")
def pads_the_right(x, weight, dilation):
    return F.conv1d(F.pad(x, (0, (weight.shape[2] - 1) * dilation)), weight, dilation=dilation)


@wrong("wrong-values")
def one_step_late(x, weight, dilation):
    return trims_the_end(F.pad(x, (1, -1)), weight, dilation)


@wrong("dilation-ignored")
def undilated(x, weight, dilation):
    return trims_the_end(x, weight, 1)


@wrong("kernel-reversed")
def flipped(x, weight, dilation):
    return trims_the_end(x, weight.flip(2), dilation)


@wrong("padding-not-zero")
def repeats_the_first_step(x, weight, dilation):
    padded = F.pad(x, ((weight.shape[2] - 1) * dilation, 0), mode="replicate")
    return F.conv1d(padded, weight, dilation=dilation)
