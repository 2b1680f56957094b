"""A warm-up writes one rate into every parameter group."""

import math

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer


def agree(yours: list[float], expected: list[float]) -> bool:
    return all(math.isclose(a, b, rel_tol=1e-5) for a, b in zip(yours, expected, strict=True))


def check(warm_up: Answer, trial: Trial) -> None:
    for full, steps in [([1e-4, 1e-2], 4), ([0.3, 0.002, 0.05], 3), ([0.1], 1)]:
        groups = [{"params": [nn.Parameter(trial.randn(2))], "lr": rate} for rate in full]
        optimiser, last = torch.optim.SGD(groups, lr=0.7), full
        for step in range(steps + 2):
            warm_up(optimiser, step, steps)
            optimiser.step()
            share = min(1, (step + 1) / steps)
            yours = [float(group["lr"]) for group in optimiser.param_groups]
            expected = [rate * share for rate in full]
            if agree(yours, expected):
                last = yours
                continue
            rates = Table({"as built": full, "expected": expected, "yours": yours})
            when = f"These are the groups' rates at step {step}, with `steps={steps}`."
            if len(full) > 1 and len(set(yours)) == 1:
                raise Mistake(
                    "group-rates-erased",
                    "Every group has the same rate.",
                    when,
                    rates,
                    ask="Where is a group's own rate, once you have written to it?",
                )
            if step and agree(yours, [rate * share for rate in last]):
                raise Mistake(
                    "warm-up-compounds",
                    "You scale a rate that the last call has scaled already.",
                    when,
                    rates,
                    ask="What would a group have to remember from before the first call?",
                )
            raise Mistake(
                "wrong-rates",
                "The rates do not follow the plan.",
                when,
                rates,
                ask="What share of which rate should each group have at this step?",
            )


CASE = Case(
    title="A tiny rate, and the body is wrecked all the same",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Print every group's rate after the first call. What has become of the body's?",
        "A group is a plain dictionary. It can keep one more entry for you.",
    ),
    why=(
        "With several groups there is no such thing as the learning rate. A schedule is a "
        "factor on each group's starting rate, which torch's schedulers keep in the group as "
        "`initial_lr`. Log the rate of every group, and not only of the first."
    ),
    read_more="docs/stable/optim.html",
    teaches=("group-rates-erased",),
)
