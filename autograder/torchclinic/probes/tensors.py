"""Copies, gradients and comparisons of weights, for working out what an answer should give."""

from collections.abc import Iterable
from typing import Any

import torch


def flat(tensors: Iterable[torch.Tensor]) -> torch.Tensor:
    """A copy of all their entries, as one vector."""
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def leaf(tensor: torch.Tensor) -> torch.Tensor:
    """A trainable copy."""
    return tensor.detach().clone().requires_grad_()


def gradients(output: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The gradients of a single number, with zeros for the inputs that it does not reach."""
    return torch.autograd.grad(output, inputs, retain_graph=True, materialize_grads=True)


def clipped(gradient: torch.Tensor, max_norm: float) -> torch.Tensor:
    """As `clip_grad_norm_` would leave it."""
    return gradient * (max_norm / gradient.norm()).clamp(max=1)


def differing(yours: dict[str, Any], expected: dict[str, torch.Tensor]) -> list[str]:
    """The names in `expected` under which `yours` has no tensor with exactly those values."""
    return [
        name
        for name, tensor in expected.items()
        if not (isinstance(yours.get(name), torch.Tensor) and torch.equal(yours[name], tensor))
    ]


def held_gradient(weights: Iterable[torch.Tensor]) -> torch.Tensor:
    """What is in their `.grad`, as one vector, with zeros where there is nothing."""
    return flat(torch.zeros_like(each) if each.grad is None else each.grad for each in weights)


def reaches(output: torch.Tensor, *weights: torch.Tensor) -> bool:
    """Whether each of them gets a gradient other than zero from the sum of `output`."""
    return output.requires_grad and all(each.any() for each in gradients(output.sum(), *weights))
