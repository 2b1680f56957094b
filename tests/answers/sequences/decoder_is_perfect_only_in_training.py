import torch

from tests.trials import right, wrong

STARTER = "target-in-input"


@right
def looks_back(step, first, targets, forced):
    logits, state = step(first, None)
    steps = [logits]
    for t in range(targets.shape[1] - 1):
        logits, state = step(targets[:, t].where(forced[:, t], logits.argmax(-1)), state)
        steps.append(logits)
    return torch.stack(steps, dim=1)


@right
def row_by_row(step, first, targets, forced):
    rows = zip(first.split(1), targets.split(1), forced.split(1), strict=True)
    return torch.cat([looks_back(step, *row) for row in rows])


@wrong("fed-wrong-token")
def always_forced(step, first, targets, forced):
    return looks_back(step, first, targets, torch.ones_like(forced))


@wrong("state-not-carried")
def forgets(step, first, targets, forced):
    return looks_back(lambda token, _: step(token, None), first, targets, forced)


@wrong("graph-is-cut")
def detached(step, first, targets, forced):
    return looks_back(step, first, targets, forced).detach()


@wrong("first-ignored")
def wraps_around(step, first, targets, forced):
    return looks_back(step, targets[:, -1].where(forced[:, -1], first), targets, forced)
