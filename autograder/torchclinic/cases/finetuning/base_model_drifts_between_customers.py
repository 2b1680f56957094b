"""A merged adapter is subtracted again, and the rounding stays."""

from contextlib import suppress

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial
from torchclinic.checking.calling import Answer


class RequestFailed(Exception):
    pass


def check(merged: Answer, trial: Trial) -> None:
    for dtype, fails in [(torch.bfloat16, False), (torch.float32, False), (torch.float32, True)]:
        layer = nn.Linear(12, 9).to(trial.device, dtype)
        base, change = layer.weight.detach().clone(), trial.randn(9, 12).to(dtype)
        with suppress(RequestFailed), merged(layer, change.clone()):
            inside = layer.weight.detach().clone()
            if fails:
                raise RequestFailed
        trial.expect_close(inside, base + change, "The weight inside the block")
        after = layer.weight.detach()
        if torch.equal(after, inside):
            raise Mistake(
                "adapter-stays-merged",
                f"The change is still there after the block {'raises' if fails else 'ends'}.",
                ask="Does your last step run, and is what it puts back still the old weight?",
            )
        if not torch.equal(after, base):
            raise Mistake(
                "unmerging-rounds",
                "After the block, the weight is not exactly what it was.",
                f"In {dtype}, {int((after != base).sum())} of {base.numel()} entries differ, by "
                f"up to {(after - base).abs().max():.2g}.",
                ask="When a sum has been rounded, can any arithmetic get the lost digits back?",
            )


CASE = Case(
    title="The base model drifts from customer to customer",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "In `bfloat16`, what is 0.01 + 4 - 4?",
        "Do not compute the old weight. Keep it, in memory of its own.",
    ),
    why=(
        "Adding rounds away the weight's last digits, and subtracting cannot know what they "
        "were. `bfloat16` has fewer than three decimal digits, and each new adapter leaves its "
        "own error. Merge into a copy that you can throw away, or do not merge at all."
    ),
    read_more="docs/stable/notes/numerical_accuracy.html",
    teaches=("unmerging-rounds",),
)
