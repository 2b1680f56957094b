import torch
from torch import nn

from tests.trials import right, wrong

STARTER = "both-factors-zero"


def factors(name, first, second, wrap=nn.Parameter):
    def new_factors(layer, rank):
        return wrap(first(rank, layer.in_features)), wrap(second(layer.out_features, rank))

    new_factors.__name__ = name
    return new_factors


right(factors("the other way round", torch.zeros, torch.randn))
right(factors("uniform", torch.rand, torch.zeros))
wrong("start-changes-model")(factors("both random", torch.randn, torch.randn))
wrong("units-are-clones")(factors("ones", torch.ones, torch.zeros))
wrong("weights-get-no-gradient")(
    factors("scaled afterwards", torch.randn, torch.zeros, lambda each: nn.Parameter(each) / 10)
)
