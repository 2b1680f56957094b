import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "positions-count-padding"


def masked(model, tokens, real, positions):
    mask = real[:, None, None].expand(-1, 1, real.shape[1], -1).tril()
    return model(tokens, positions, lambda _, *x: F.scaled_dot_product_attention(*x, mask))


@right
def subtracts_the_padding(model, tokens, real):
    positions = torch.arange(real.shape[1], device=real.device) - (~real).sum(1, keepdim=True)
    return masked(model, tokens, real, positions.abs())


@right
def fills_the_padding(model, tokens, real):
    return masked(model, tokens, real, torch.where(real, real.cumsum(1) - 1, 1))


@wrong("position-out-of-range")
def negative(model, tokens, real):
    return masked(model, tokens, real, real.cumsum(1) - 1)


@wrong("positions-wrong")
def counts_from_one(model, tokens, real):
    return masked(model, tokens, real, real.cumsum(1))


@wrong("padding-leaks")
def drops_the_mask(model, tokens, real):
    return model(tokens, (real.cumsum(1) - 1).clamp(min=0))


@wrong("not-one-batch")
def one_at_a_time(model, tokens, real):
    return torch.cat(
        [fills_the_padding(model, x[None], r[None]) for x, r in zip(tokens, real, strict=True)]
    )
