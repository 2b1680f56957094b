"""`nn.MultiheadAttention` reads the weight of `out_proj`, and never calls it."""

import copy

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial, compare, on_error
from torchclinic.checking.calling import Answer
from torchclinic.probes.tensors import reaches


def check(adapted: Answer, trial: Trial) -> None:
    block = nn.TransformerEncoderLayer(6, 2, 5, dropout=0, batch_first=True).to(trial.device)
    block.self_attn.out_proj.bias.data = trial.randn(6)  # it starts at zero
    x, direction = trial.randn(3, 4, 6), trial.randn(3, 4, 6)
    hidden = Mistake(
        "attribute-missing",
        "The parent module reads an attribute of the layer that yours does not have.",
        ask="What does the parent do with that attribute, and what should it find there?",
    )
    for name in ("linear1", "self_attn.out_proj"):
        model = copy.deepcopy(block).requires_grad_(False)
        outputs, inputs = (base := block.get_parameter(f"{name}.weight").detach()).shape
        a, b = nn.Parameter(trial.randn(2, inputs)), nn.Parameter(trial.randn(outputs, 2))
        model.set_submodule(name, adapted(model.get_submodule(name), a, b))
        for is_trained in (False, True):
            expected = torch.func.functional_call(block, {f"{name}.weight": base + b @ a}, x)
            with on_error("no attribute '(weight|bias)'", hidden):
                yours = model(x)
            if trial.close(yours, block(x)):
                raise Mistake(
                    "adapter-bypassed",
                    f"With an adapter on `{name}`, the model answers exactly as without it.",
                    ask="Does your `forward` run? If not, what does the parent use in its place?",
                )
            if is_trained and not trial.close(yours, expected, slack=10):
                raise Mistake(
                    "adapter-goes-stale",
                    f"The adapter on `{name}` is right only until its factors change.",
                    compare(expected[0], yours[0]),
                    ask="When is your sum computed, and how often should it be?",
                )
            slips: dict[str, tuple[str, dict[str, torch.Tensor]]] = {
                "adapter-counts-twice": ("adds `b @ a` twice", {"weight": base + 2 * b @ a}),
                "bias-differs": (
                    "has lost its bias",
                    {"weight": base + b @ a, "bias": base.new_zeros(outputs)},
                ),
            }
            for slip, (fault, tensors) in slips.items():
                swapped = {f"{name}.{key}": tensor for key, tensor in tensors.items()}
                if trial.close(yours, torch.func.functional_call(block, swapped, x), slack=10):
                    raise Mistake(
                        slip,
                        f"With an adapter on it, `{name}` {fault}.",
                        compare(expected[0], yours[0]),
                        ask="Do `forward`, `weight` and `bias` all describe the same layer?",
                    )
            trial.expect_close(yours, expected, "The model's output", slack=10)
            if not reaches(yours * direction, a, b):
                raise Mistake(
                    "graph-is-cut",
                    f"The output is right, but the factors on `{name}` get no gradient.",
                    ask="Is the sum that the model uses still connected to `a` and `b`?",
                )
            with torch.no_grad():
                b.mul_(-0.5)


CASE = Case(
    title="Adapters train everywhere but in attention",
    difficulty=3,
    minutes=10,
    check=check,
    hints=(
        "Put a `print` in `forward`. Then ask why attention wanted `weight` and `bias` at all.",
        "Make `weight` something that is computed whenever it is read.",
    ),
    why=(
        "`nn.MultiheadAttention` hands `out_proj.weight` to one big function, and never calls "
        "the layer. Passing the old weight through cured the error and hid the fault. A property, "
        "or `torch.nn.utils.parametrize`, adapts the weight itself. After injecting adapters, "
        "see that every one gets a gradient."
    ),
    read_more="docs/stable/generated/torch.nn.utils.parametrize.register_parametrization.html",
    teaches=("adapter-bypassed",),
)
