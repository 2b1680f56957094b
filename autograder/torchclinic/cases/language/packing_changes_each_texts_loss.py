"""Texts that share a row need a mask that keeps them apart."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(packing: Answer, trial: Trial) -> None:
    for lengths in ([2, 3, 1], [1, 1, 2, 2], [4], trial.randint(1, 6, 5).tolist()):
        result, _ = call(packing, lengths=list(lengths))
        positions, mask = trial.expect_tuple(result, "positions", "mask")
        steps = torch.cat([torch.arange(length) for length in lengths])
        trial.expect_dtype(positions, torch.int64, "`positions`")
        trial.expect_close(positions, steps, "`positions`")
        together = torch.block_diag(*(torch.ones(n, n) for n in lengths)).bool()
        expected = together.tril()
        trial.expect_shape(mask, expected.shape, "`mask`")
        trial.expect_dtype(mask, torch.bool, "`mask`")
        evidence = (f"The lengths are {lengths}.", compare(expected.long(), mask.long()))
        if mask.triu(1).any():
            raise Mistake(
                "future-seen",
                "Your mask lets a query see keys that come after it.",
                *evidence,
                ask="Which two conditions must a key meet, and is your mask true where it does?",
            )
        if (mask & ~together).any():
            raise Mistake(
                "packed-texts-mix",
                "A query may see keys of an earlier text.",
                *evidence,
                ask="What in your mask knows which text a token belongs to?",
            )
        trial.expect_close(mask.long(), expected.long(), "`mask`")


CASE = Case(
    title="Packing changes each text's loss",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Print the mask for the lengths 2 and 3. What may the first token of the second text see?",
        "Give each token the number of its text. A query and a key must agree in that.",
    ),
    why=(
        "Positions tell a token where it stands, and only the mask decides what it reads. "
        "Packed texts need a small triangle each, along the diagonal. The loss needs care too: "
        "the last token of one text should not be asked for the first of the next."
    ),
    read_more="docs/stable/generated/torch.repeat_interleave.html",
    teaches=("packed-texts-mix",),
    runs_on="cpu",
)
