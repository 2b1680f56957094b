"""Every rank draws its piece of a layer from the same seed."""

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type


def check(make_piece: Answer, trial: Trial) -> None:
    for inputs, outputs, size in [(3, 4, 2), (5, 12, 3), (2, 3, 1)]:
        seed = int(trial.randint(1, 1000))
        torch.manual_seed(seed)
        whole = nn.Linear(inputs, outputs)
        pieces = [make_piece(inputs, outputs, seed, rank, size) for rank in range(size)]
        for piece in pieces:
            if not isinstance(piece, nn.Linear):
                raise wrong_type(piece, "an `nn.Linear`")
            trial.expect_shape(piece.weight, (outputs // size, inputs), "A piece's weight")
            trial.expect_shape(piece.bias, (outputs // size,), "A piece's bias")
            if not (piece.weight.requires_grad and piece.bias.requires_grad):
                raise Mistake("frozen", "A piece's parameters do not require a gradient.")
        for name in ("weight", "bias"):
            parts = [getattr(piece, name).detach() for piece in pieces]
            yours, expected = torch.cat(parts), getattr(whole, name).detach()
            evidence = f"The {name} of {size} pieces, joined:", compare(expected, yours)
            if size > 1 and trial.close(parts[0], parts[1]):
                raise Mistake(
                    "shards-start-equal",
                    f"Ranks 0 and 1 start with the same {name}.",
                    *evidence,
                    ask="Which of your steps depends on the rank?",
                )
            if not trial.close(yours, expected):
                raise Mistake(
                    "not-the-unsplit-layer",
                    f"Joined, your pieces do not have the unsplit layer's {name}.",
                    *evidence,
                    ask="Which random numbers does the unsplit layer give to this rank's units?",
                )
        for name, parameter in pieces[0].named_parameters():
            held = parameter.untyped_storage().nbytes()
            if held > parameter.nbytes:
                raise Mistake(
                    "whole-layer-kept",
                    f"The values are right, but a piece keeps the whole layer's {name} in memory.",
                    Table({"bytes in its share": parameter.nbytes, "bytes that it holds": held}),
                    ask="Does cutting or detaching a tensor copy anything?",
                )


CASE = Case(
    title="A split layer has twin units",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "What does rank 1 do that rank 0 does not?",
        "A seed for each rank would end the twins, but the start would then depend on the number "
        "of ranks. One layer does fit on a rank, for a moment.",
    ),
    why=(
        "The same seed is right for replicas, and wrong for pieces. If the next layer's pieces are "
        "copies too, twin units get equal gradients and never part. Drawing the whole layer and "
        "cutting it also lets you compare runs on different numbers of ranks."
    ),
    read_more="docs/stable/notes/randomness.html",
    teaches=("shards-start-equal",),
    runs_on="cpu",
)
