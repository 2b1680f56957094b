import torch

from tests.trials import right, wrong

STARTER = "rotary-pairs-differ"


@right
def by_swapping_halves(x, angles):
    a, b = x.chunk(2, -1)
    return x * angles.cos().repeat(1, 2) + torch.cat([-b, a], -1) * angles.sin().repeat(1, 2)


@right
def by_unflattening(x, angles, dim=-2):
    a, b = x.unflatten(-1, (2, -1)).unbind(-2)
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([a * cos - b * sin, a * sin + b * cos], dim).flatten(-2)


@wrong("features-change-places")
def interleaves(x, angles):
    return by_unflattening(x, angles, dim=-1)


@wrong("turned-backwards")
def backwards(x, angles):
    return by_swapping_halves(x, -angles)


@wrong("wrong-values")
def other_angles(x, angles):
    return by_swapping_halves(x, angles.flip(1))
