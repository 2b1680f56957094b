"""Small models, and a stand-in for Inductor's kernels, for the cases of `09_compile`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.fx import GraphModule

from torchclinic.probes.inductor import uses_eager_random_numbers


class Block(nn.Module):
    """A residual layer that counts the times it runs uncompiled."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.eager_calls = 0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not torch.compiler.is_compiling():
            self.eager_calls += 1
        return x + torch.tanh(self.linear(x))


class Forecaster(Block):
    """`forward` advances a state by one step, and `generate` by many."""

    def generate(self, state: torch.Tensor, steps: int) -> torch.Tensor:
        for _ in range(steps):
            state = self(state)
        return state


class Tower(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for block in self.blocks:
            x = block(x)
        return x


def other_kernels(graph: GraphModule, error: float = 0.0) -> Callable[..., Any]:
    """Run a graph as Inductor's kernels would: with other random numbers and other last digits.

    With an `error`, the last entry of each output is also wrong by that much, as after a bug.
    """

    def disturb(output: Any) -> Any:
        if not (isinstance(output, torch.Tensor) and output.is_floating_point()):
            return output
        fault = output.new_zeros(output.numel())
        fault[-1:] = error
        return output * (1 + 2**-22) + fault.view(output.shape)

    def run(*inputs: Any) -> Any:
        if not uses_eager_random_numbers():
            torch.rand(7)
        return tuple(map(disturb, graph.forward(*inputs)))

    return run
