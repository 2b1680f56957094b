"""The rule that an instrument leaves no hook of its own on the model, and removes no other."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from torchclinic.checking.evidence import Table
from torchclinic.checking.mistake import Mistake
from torchclinic.probes.hooks import backward_hooks, forward_hooks, forward_pre_hooks


def _hooks(model: nn.Module) -> set[int]:
    return forward_hooks(model) | forward_pre_hooks(model) | backward_hooks(model)


@contextmanager
def expect_same_hooks(model: nn.Module) -> Iterator[None]:
    for module in model.modules():
        module.register_forward_hook(lambda module, inputs, output: None)
    before = _hooks(model)
    yield
    after = _hooks(model)
    counts = Table({"hooks before your call": len(before), "hooks after it": len(after)})
    if before - after:
        headline = "Hooks that the model had before your call are gone."
        ask = "Can you remove just the ones that you added?"
        raise Mistake("removes-other-hooks", headline, counts, ask=ask)
    if after - before:
        headline = "Your hooks are still on the model, and will run in every later pass."
        ask = "Does every way out of your function remove them?"
        raise Mistake("hooks-stay", headline, counts, ask=ask)
