import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

from tests.trials import right, wrong

STARTER = "not-written"


def summed(tensor, group):
    total = tensor.detach().clone()
    dist.all_reduce(total, group=group)
    return total


@right
class WithAHook(nn.Module):
    def __init__(self, up, down, group):
        super().__init__()
        self.group = group
        self.up_weight, self.up_bias = self.cut(up.weight, 0), self.cut(up.bias, 0)
        self.down_weight = self.cut(down.weight, 1)
        self.down_bias = nn.Parameter(down.bias.detach().clone())

    def cut(self, whole, dim):
        pieces = whole.detach().chunk(self.group.size(), dim)
        return nn.Parameter(pieces[self.group.rank()].clone())

    def enter(self, x):
        x = x.view_as(x)
        if x.requires_grad:
            x.register_hook(lambda grad: summed(grad, self.group))
        return x

    def leave(self, partial):
        return summed(partial, self.group) + (partial - partial.detach())

    def partial(self, x):
        hidden = F.gelu(F.linear(self.enter(x), self.up_weight, self.up_bias))
        return F.linear(hidden, self.down_weight)

    def forward(self, x):
        return self.leave(self.partial(x)) + self.down_bias


@right
class ByGathering(WithAHook):
    def leave(self, partial):
        parts = [torch.empty_like(partial) for _ in range(self.group.size())]
        dist.all_gather(parts, partial.detach(), group=self.group)
        parts[self.group.rank()] = partial
        return sum(parts)


@wrong("other-parameters")
class KeepsTheLayers(WithAHook):
    def __init__(self, up, down, group):
        super().__init__(up, down, group)
        self.up = up


@wrong("shares-memory")
class KeepsViews(WithAHook):
    def cut(self, whole, dim):
        return nn.Parameter(whole.detach().chunk(self.group.size(), dim)[self.group.rank()])


@wrong("wrong-share")
class CountsInTheWorld(WithAHook):
    def cut(self, whole, dim):
        return nn.Parameter(
            whole.detach().chunk(dist.get_world_size(), dim)[dist.get_rank()].clone()
        )


@wrong("output-is-partial")
class NeverSums(WithAHook):
    def leave(self, partial):
        return partial


@wrong("bias-added-by-all")
class BiasBeforeTheSum(WithAHook):
    def forward(self, x):
        return self.leave(self.partial(x) + self.down_bias)


@wrong("no-gradient")
class SumsOutsideAutograd(WithAHook):
    def leave(self, partial):
        return summed(partial, self.group)


@wrong("gradient-off-by-size")
class SumsBothWays(WithAHook):
    def leave(self, partial):
        return self.enter(super().leave(partial))


@wrong("input-gradient-is-partial")
class NothingOnTheWayBack(WithAHook):
    def enter(self, x):
        return x


@wrong("other-paths-summed")
class HooksTheCallersTensor(WithAHook):
    def enter(self, x):
        if x.requires_grad:
            x.register_hook(lambda grad: summed(grad, self.group))
        return x


@wrong("group-ignored")
class SumsOverTheWorld(WithAHook):
    def leave(self, partial):
        return summed(partial, None) + (partial - partial.detach())


@wrong("talks-too-much")
class WaitsFirst(WithAHook):
    def leave(self, partial):
        dist.barrier(self.group)
        return super().leave(partial)
