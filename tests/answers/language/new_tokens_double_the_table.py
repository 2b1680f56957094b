import torch
from torch import nn

from tests.trials import right, wrong

STARTER = "tie-broken"


def grown(model, count):
    old = model.token_table.weight.detach()
    return torch.cat([old, old.mean(0).repeat(count, 1)])


@right
def one_parameter(model, count):
    model.head.weight = model.token_table.weight = nn.Parameter(grown(model, count))


@right
def new_layers(model, count, bias=False, freeze=False):
    model.token_table = nn.Embedding.from_pretrained(grown(model, count), freeze=freeze)
    model.head = nn.Linear(*model.token_table.weight.T.shape, bias=bias)
    model.head.weight = model.token_table.weight


@wrong("head-gains-bias")
def default_linear(model, count):
    new_layers(model, count, bias=True)


@wrong("table-frozen")
def default_from_pretrained(model, count):
    new_layers(model, count, freeze=True)


@wrong("tie-broken")
def shares_memory(model, count):
    table = grown(model, count)
    model.head.weight, model.token_table.weight = nn.Parameter(table), nn.Parameter(table)


@wrong("old-rows-lost")
def ties_the_other_way(model, count):
    model.head = nn.Linear(*grown(model, count).T.shape, bias=False)
    model.token_table.weight = model.head.weight
