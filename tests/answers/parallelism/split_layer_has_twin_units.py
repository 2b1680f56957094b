import torch
from torch import nn

from tests.trials import right, wrong

STARTER = "shards-start-equal"


def layer(inputs, outputs, seed):
    torch.manual_seed(seed)
    return nn.Linear(inputs, outputs)


@right
def loads_a_state(inputs, outputs, seed, rank, size):
    state, piece = layer(inputs, outputs, seed).state_dict(), nn.Linear(inputs, outputs // size)
    piece.load_state_dict({name: value.chunk(size)[rank] for name, value in state.items()})
    return piece


@right
def shrinks_the_whole(inputs, outputs, seed, rank, size):
    whole = layer(inputs, outputs, seed)
    for p in whole.parameters():
        p.data = p.data.chunk(size)[rank].clone()
    whole.out_features //= size
    return whole


@wrong("not-the-unsplit-layer")
def a_seed_for_each_rank(inputs, outputs, seed, rank, size):
    return layer(inputs, outputs // size, seed + rank)


@wrong("shards-start-equal")
def forgets_the_bias(inputs, outputs, seed, rank, size):
    whole, piece = layer(inputs, outputs, seed), nn.Linear(inputs, outputs // size)
    piece.weight.data = whole.weight.data.chunk(size)[rank]
    return piece


@wrong("wrong-shape")
def keeps_the_whole(inputs, outputs, seed, rank, size):
    return layer(inputs, outputs, seed)


@wrong("frozen")
def freezes_to_copy(*args):
    return loads_a_state(*args).requires_grad_(False)


@wrong("whole-layer-kept")
def views(inputs, outputs, seed, rank, size):
    torch.manual_seed(seed)
    whole, piece = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs // size)
    piece.weight, piece.bias = (nn.Parameter(p.chunk(size)[rank]) for p in whole.parameters())
    return piece
