from tests.trials import right, wrong

STARTER = "group-rates-erased"


@right
def by_ratios(optimiser, step, steps):
    for group in optimiser.param_groups:
        if step < steps:
            group["lr"] *= (step + 1) / (step or steps)


@right
def remembers_at_the_start(optimiser, step, steps):
    if step == 0:
        optimiser.full = [group["lr"] for group in optimiser.param_groups]
    for group, rate in zip(optimiser.param_groups, optimiser.full, strict=True):
        group["lr"] = rate * min(step + 1, steps) / steps


@wrong("warm-up-compounds")
def scales_again(optimiser, step, steps):
    for group in optimiser.param_groups:
        group["lr"] *= min(1, (step + 1) / steps)


@wrong("wrong-rates")
def never_levels_off(optimiser, step, steps):
    for group in optimiser.param_groups:
        group["lr"] = group.setdefault("full", group["lr"]) * (step + 1) / steps


@wrong("group-rates-erased")
def from_the_first_group(optimiser, step, steps):
    full = optimiser.param_groups[0].setdefault("full", optimiser.param_groups[0]["lr"])
    for group in optimiser.param_groups:
        group["lr"] = full * min(1, (step + 1) / steps)
