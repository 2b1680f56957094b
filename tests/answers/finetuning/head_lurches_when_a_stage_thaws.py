import torch

from tests.trials import right, wrong

STARTER = "optimizer-made-again"


@right
def a_group_each(stage, optimiser, rate):
    for parameter in stage.parameters():
        if not parameter.requires_grad:
            optimiser.add_param_group({"params": parameter.requires_grad_(), "lr": rate})
    return optimiser


@right
def carries_the_state_over(stage, optimiser, rate):
    new = torch.optim.Adam(optimiser.param_groups, betas=optimiser.defaults["betas"])
    new.state.update(optimiser.state)
    return a_group_each(stage, new, rate)


@wrong("in-two-groups")
def adds_them_all(stage, optimiser, rate):
    optimiser.add_param_group({"params": stage.requires_grad_().parameters(), "lr": rate})
    return optimiser


@wrong("weights-never-updated")
def only_the_flag(stage, optimiser, rate):
    stage.requires_grad_()
    return optimiser


@wrong("group-settings-differ")
def at_the_heads_rate(stage, optimiser, rate):
    return a_group_each(stage, optimiser, optimiser.defaults["lr"])


@wrong("group-settings-differ")
def forgets_the_betas(stage, optimiser, rate):
    new = torch.optim.Adam(optimiser.param_groups)
    new.state.update(optimiser.state)
    return a_group_each(stage, new, rate)
