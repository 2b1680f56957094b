import copy

import torch
from torch import nn

from tests.trials import right, wrong

STARTER = "kernels-averaged"


@right
def edits_a_copy(conv):
    grey = copy.deepcopy(conv)
    grey.in_channels, grey.weight = 1, nn.Parameter(3 * conv.weight.mean(1, keepdim=True))
    return grey


@right
def with_a_bias_of_zero(conv):
    grey = edits_a_copy(conv)
    if grey.bias is None:
        grey.bias = nn.Parameter(torch.zeros(conv.out_channels, device=conv.weight.device))
    return grey


@wrong("bias-differs")
def drops_the_bias(conv):
    grey = edits_a_copy(conv)
    grey.bias = None
    return grey


@wrong("wrong-values")
def red_only(conv):
    grey = edits_a_copy(conv)
    grey.weight = nn.Parameter(conv.weight[:, :1].clone())
    return grey


@wrong("weights-get-no-gradient")
def frozen(conv):
    return edits_a_copy(conv).requires_grad_(False)


@wrong("parameter-shared")
def shares_the_bias(conv):
    grey = edits_a_copy(conv)
    grey.bias = conv.bias
    return grey


@wrong("parameter-shared")
def wraps_the_old_bias(conv):
    grey = edits_a_copy(conv)
    if conv.bias is not None:
        grey.bias = nn.Parameter(conv.bias.detach())
    return grey
