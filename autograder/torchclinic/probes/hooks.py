"""The hooks that are registered on a model. torch has no public way to list them."""

from torch import nn


def forward_hooks(model: nn.Module) -> set[int]:
    """The handles' ids, for the model and all its submodules."""
    return {key for module in model.modules() for key in module._forward_hooks}


def forward_pre_hooks(model: nn.Module) -> set[int]:
    return {key for module in model.modules() for key in module._forward_pre_hooks}


def backward_hooks(model: nn.Module) -> set[int]:
    kinds = (kind for m in model.modules() for kind in (m._backward_hooks, m._backward_pre_hooks))
    return {key for kind in kinds for key in kind}
