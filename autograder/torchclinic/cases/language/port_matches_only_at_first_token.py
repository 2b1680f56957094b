"""Rotary positions pair features in one of two ways."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def turned(x: torch.Tensor, angles: torch.Tensor, pairs: list[tuple[int, int]]) -> torch.Tensor:
    result = x.clone()
    for angle, (a, b) in zip(angles.T, pairs, strict=True):
        result[..., a] = x[..., a] * angle.cos() - x[..., b] * angle.sin()
        result[..., b] = x[..., a] * angle.sin() + x[..., b] * angle.cos()
    return result


def check(rotate: Answer, trial: Trial) -> None:
    for time, half in [(5, 3), (1, 4), (3, 1)]:
        x, angles = trial.randn(2, 4, time, 2 * half), trial.uniform(0.3, 2.8, time, half)
        yours, _ = call(rotate, x=x, angles=angles)
        trial.expect_shape(yours, x.shape)
        halves = [(i, i + half) for i in range(half)]
        expected = turned(x, angles, halves)
        if trial.close(yours, expected):
            continue
        by_neighbours = turned(x, angles, [(2 * i, 2 * i + 1) for i in range(half)])
        evidence = compare(expected[0, 0], yours[0, 0], x=x[0, 0])
        if trial.close(yours.sort().values, by_neighbours.sort().values):
            raise Mistake(
                "rotary-pairs-differ",
                "You turn each feature together with its neighbour.",
                evidence,
                ask="Which feature is the partner of feature 0, in the story and in your code?",
            )
        if trial.close(yours.sort().values, expected.sort().values):
            raise Mistake(
                "features-change-places",
                "The right pairs are turned, but the results land in other places.",
                evidence,
                ask="With all angles 0, does your function return `x`?",
            )
        if trial.close(yours, turned(x, -angles, halves)):
            raise Mistake(
                "turned-backwards",
                "The right pairs are turned the wrong way round.",
                evidence,
                ask="Where should the pair (1, 0) be after a quarter turn?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="My port matches only at the first token",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "With six features, list the three pairs of the story, and the three of the code.",
        "Two lines depend on the pairing: the one that takes the features apart, and the "
        "one that puts them back.",
    ),
    why=(
        "Either pairing trains equally well, so both are in use, and weights only work with "
        "their own. At position 0 every angle is 0, and the two agree. So test a port on more "
        "than one token. Converters often reorder the rows of the query and key weights "
        "instead, to the same effect."
    ),
    read_more="docs/stable/generated/torch.chunk.html",
    teaches=("rotary-pairs-differ",),
)
