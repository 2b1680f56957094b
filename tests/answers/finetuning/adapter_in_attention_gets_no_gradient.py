import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parametrize

from tests.trials import right, wrong

STARTER = "adapter-bypassed"


class Change(nn.Module):
    def __init__(self, a, b):
        super().__init__()
        self.a, self.b = a, b

    def forward(self, weight):
        return weight + self.b @ self.a


@right
def parametrised(base, a, b):
    return parametrize.register_parametrization(base, "weight", Change(a, b))


@wrong("attribute-missing")
class Wrapper(nn.Module):
    def __init__(self, base, a, b):
        super().__init__()
        self.base, self.a, self.b = base, a, b

    def forward(self, x):
        return self.base(x) + x @ self.a.T @ self.b.T


@right
class WithProperties(Wrapper):
    weight = property(lambda self: self.base.weight + self.b @ self.a)
    bias = property(lambda self: self.base.bias)


@wrong("adapter-goes-stale")
class SummedOnce(nn.Module):
    def __init__(self, base, a, b):
        super().__init__()
        self.weight, self.bias = base.weight + b @ a, base.bias

    def forward(self, x):
        return F.linear(x, self.weight, self.bias)


@wrong("graph-is-cut")
def merged_at_once(base, a, b):
    base.weight.data += (b @ a).detach()
    return base


@wrong("bias-differs")
class WithoutBias(WithProperties):
    bias = None


@wrong("adapter-counts-twice")
class InBothPlaces(WithProperties):
    def forward(self, x):
        return F.linear(x, self.weight, self.bias) + x @ self.a.T @ self.b.T
