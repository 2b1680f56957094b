"""A new optimiser is built for the thawed layers, and the old one's memory is lost."""

import copy
from typing import Any

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Trial, compare, on_error
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type

RATE = 0.003


def step(model: nn.Module, optimiser: torch.optim.Optimizer, x: torch.Tensor) -> None:
    model.zero_grad()
    (model(x) * x[:, :3]).sum().backward()  # a gradient that differs from batch to batch
    optimiser.step()


def group_of(name: str, model: nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    parameter = model.get_parameter(name)
    holders = (g for g in optimiser.param_groups if any(each is parameter for each in g["params"]))
    return next(holders, {})


def expect_settings(name: str, yours: dict[str, Any], expected: dict[str, Any]) -> None:
    for key in ("lr", "betas"):
        if key in yours and key in expected and yours[key] != expected[key]:
            raise Mistake(
                "group-settings-differ",
                f"`{name}` trains with `{key}={yours[key]}`, and should have {expected[key]}.",
                ask="Where does a group get a setting that you do not give it?",
            )


def first_optimiser(model: nn.Sequential) -> torch.optim.Optimizer:
    """The head trains from the start, and so does the first stage's norm."""
    trained = nn.ModuleList([model[2], model.get_submodule("0.1")]).requires_grad_()
    return torch.optim.Adam(trained.parameters(), lr=0.05, betas=(0.8, 0.9))


def check(thaw: Answer, trial: Trial) -> None:
    stages = [nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)) for _ in range(2)]
    model = nn.Sequential(*stages, nn.Linear(4, 3)).to(trial.device).requires_grad_(False)
    twin, x = copy.deepcopy(model), trial.randn(5, 6, 4)
    optimiser, reference = first_optimiser(model), first_optimiser(twin)
    for batch in x[:3]:
        step(model, optimiser, batch)
        step(twin, reference, batch)
    twice = Mistake(
        "in-two-groups",
        "You add a parameter that the optimiser has already.",
        "This stage's norm layer was being trained from the start.",
        ask="Which of the stage's parameters are new to the optimiser?",
    )
    for index, thawed in [(1, twin[1]), (0, twin.get_submodule("0.0"))]:
        with on_error("more than one parameter group", twice):
            optimiser = thaw(model[index], optimiser, RATE)
        if not isinstance(optimiser, torch.optim.Optimizer):
            raise wrong_type(optimiser, "an optimiser")
        reference.add_param_group({"params": thawed.requires_grad_().parameters(), "lr": RATE})
        has_memory = bool(optimiser.state.get(next(model[2].parameters())))
        before = copy.deepcopy(model.state_dict())
        step(model, optimiser, x[3 + index])
        step(twin, reference, x[3 + index])
        for name, tensor in reversed(model.state_dict().items()):
            yours, expected = tensor - before[name], twin.state_dict()[name] - before[name]
            if trial.close(yours, expected):
                continue
            if not yours.any():
                raise Mistake(
                    "weights-never-updated",
                    f"`{name}` should train now, and a step does not move it.",
                    ask="Does it need a gradient, and is it in the optimiser that you return?",
                )
            if not has_memory:
                raise Mistake(
                    "optimizer-made-again",
                    "The head's next step is that of an optimiser that has never seen it.",
                    compare(expected, yours),
                    ask="What does Adam keep besides its groups, and where is that now?",
                )
            expect_settings(name, group_of(name, model, optimiser), group_of(name, twin, reference))
            trial.expect_close(yours, expected, f"The next step of `{name}`")


CASE = Case(
    title="The head lurches whenever a stage thaws",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Look at `optimizer.state` before and after. How large is a fresh Adam's first step?",
        "An optimiser can take another group while it runs, but no parameter twice.",
    ),
    why=(
        "A fresh Adam moves every weight by the full rate, however small its gradient, so a head "
        "that had settled is kicked. `add_param_group` keeps the old averages and settings. A "
        "scheduler that was made earlier has no starting rate for the new group, so with one, "
        "put all the groups in from the start: a weight with no gradient is left alone."
    ),
    read_more="docs/stable/generated/torch.optim.Optimizer.add_param_group.html",
    teaches=("optimizer-made-again",),
)
