"""What the two factors of a new adapter must be like."""

import torch

from torchclinic.checking import Mistake


def expect_good_start(a: torch.Tensor, b: torch.Tensor) -> None:
    a, b = a.detach().cpu().float(), b.detach().cpu().float()
    if not (a.any() or b.any()):
        raise Mistake(
            "both-factors-zero",
            "Neither factor can ever get a gradient other than zero.",
            "Both are zero in every entry.",
            ask="What is the derivative of a product with respect to one of its factors?",
        )
    if (b @ a).any():
        raise Mistake(
            "start-changes-model",
            "The adapter changes the model before it has learned anything.",
            f"The largest entry of the factors' product is {(b @ a).abs().max():.2g}.",
            ask="What is the least that makes a product exactly zero?",
        )
    if (usable := int(torch.linalg.matrix_rank(torch.cat([a, b.T], dim=1)))) < len(a):
        raise Mistake(
            "units-are-clones",
            f"The adapter has rank {len(a)}, and starts with only {usable} distinct direction(s).",
            ask="If two directions start alike, what will ever make their gradients differ?",
        )
