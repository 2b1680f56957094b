from contextlib import contextmanager

from torch import nn

from tests.trials import right, wrong

STARTER = "unmerging-rounds"


@right
@contextmanager
def swaps_the_parameter(layer, change):
    old, layer.weight = layer.weight, nn.Parameter(layer.weight + change)
    try:
        yield
    finally:
        layer.weight = old


@right
@contextmanager
def swaps_the_data(layer, change):
    old = layer.weight.data
    layer.weight.data = (old.float() + change.float()).to(old.dtype)
    try:
        yield
    finally:
        layer.weight.data = old


@wrong("adapter-stays-merged")
@contextmanager
def keeps_a_view(layer, change):
    old = layer.weight.detach()
    layer.weight.data += change
    yield
    layer.weight.data.copy_(old)


@wrong("adapter-stays-merged")
@contextmanager
def forgets_errors(layer, change):
    old, layer.weight = layer.weight, nn.Parameter(layer.weight + change)
    yield
    layer.weight = old


@wrong("wrong-values")
@contextmanager
def never_merges(layer, change):
    yield


@wrong("unmerging-rounds")
@contextmanager
def subtracts_precisely(layer, change):
    layer.weight.data += change
    yield
    layer.weight.data.copy_(layer.weight.float() - change.float())
