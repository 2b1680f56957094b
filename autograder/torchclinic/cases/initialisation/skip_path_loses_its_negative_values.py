"""An in-place ReLU at the head of a branch rewrites the skip path."""

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, expect_unchanged, first_write
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.calls import CallLog
from torchclinic.probes.tensors import gradients, leaf


def check(make_block: Answer, trial: Trial) -> None:
    for width in (4, 7):
        block = make_block(width)
        parts = block.to(trial.device).modules() if isinstance(block, nn.Module) else []
        linears = [part for part in parts if isinstance(part, nn.Linear)]
        if len(linears) != 2:
            raise wrong_type(block, "a module with two `nn.Linear` layers", "Your block")
        first, second = linears
        x = trial.randn(12, width)
        x[0, 0] = -2
        branch = second(first(x.relu()).relu())
        given = x.clone()
        with CallLog() as log:
            yours = block(given)
        if trial.close(yours, x.relu() + branch):
            raise Mistake(
                "skip-path-overwritten",
                "The branch is right, but the skip path has lost its negative values.",
                compare(x, yours - branch),
                "These are the input, and your output less the branch.",
                ask="Does a second name make a second tensor? What does it hold by the last line?",
                at=first_write(log, given),
            )
        expect_unchanged("x", x, given, log)
        if trial.close(yours, x + second(first(x).relu())):
            raise Mistake(
                "first-relu-missing",
                "The skip path is whole, but the branch no longer opens with a ReLU.",
                compare(x + branch, yours),
                ask="Was the ReLU itself the trouble, or where it put its result?",
            )
        trial.expect_close(yours, x + branch)
        expect_gradient(block, x, first, second, trial)


def expect_gradient(
    block: nn.Module, x: torch.Tensor, first: nn.Module, second: nn.Module, trial: Trial
) -> None:
    x = leaf(x)
    (expected,) = gradients((x + second(first(x.relu()).relu())).sum(), x)
    (yours,) = gradients(block(x.clone()).sum(), x)
    if not trial.close(yours, expected):
        raise Mistake(
            "path-detached",
            "The output is right, but the gradient that reaches the input is not.",
            compare(expected, yours),
            ask="Can the gradient get back along both the skip path and the branch?",
        )


CASE = Case(
    title="A silent block is not the identity",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Print `skip` just after it is set, and again just before the sum.",
        "`skip` and `x` begin as two names for one tensor. Which call writes into its argument?",
    ),
    why=(
        "An in-place ReLU is harmless on a tensor that nobody else needs, such as a linear layer's "
        "output. At the head of a branch, its input is the skip path and the caller's tensor too. "
        "The model still trains, with a stream that is cut off at zero in every block."
    ),
    read_more="docs/stable/generated/torch.nn.ReLU.html",
    teaches=("skip-path-overwritten",),
)
