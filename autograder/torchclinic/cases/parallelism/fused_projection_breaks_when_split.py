"""A consecutive cut of a fused weight gives each rank other parts."""

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call


def rows_taken(yours: torch.Tensor, fused: torch.Tensor) -> list[int] | None:
    """Which row of `fused` each row of `yours` is, if all are."""
    same = (yours.reshape(len(yours), 1, -1) == fused.reshape(1, len(fused), -1)).all(dim=2)
    return same.int().argmax(dim=1).tolist() if same.any(dim=1).all() else None


def check(share_of: Answer, trial: Trial) -> None:
    for shape, parts, size in [((8, 3), 2, 2), ((12, 5), 3, 2), ((18,), 2, 3), ((6, 4), 3, 1)]:
        fused = trial.randn(*shape)
        for rank in range(size):
            rows = torch.arange(len(fused)).view(parts, size, -1)[:, rank].flatten()
            yours, _ = call(share_of, fused=fused, parts=parts, rank=rank, size=size)
            trial.expect_shape(yours, fused[rows].shape)
            taken = rows_taken(yours, fused)
            if taken is not None and taken != rows.tolist():
                length = len(fused) // parts
                evidence = (
                    f"There are {parts} parts of {length} rows. Rank {rank} of {size} gets:",
                    Table({"row": taken, "which is in part": [row // length for row in taken]}),
                )
                if sorted(row // length for row in taken) != (rows // length).tolist():
                    raise Mistake(
                        "fused-layer-cut-across",
                        f"Rank {rank} does not get an equal share of each part.",
                        *evidence,
                        ask="The rank cuts its output into parts again. What does it find in each?",
                    )
                raise Mistake(
                    "rows-out-of-place",
                    f"Rank {rank} gets some of each part, but not its own rows in their order.",
                    *evidence,
                    ask="Which units does this rank hold in the next layer, and in what order?",
                )
            trial.expect_close(yours, fused[rows])


CASE = Case(
    title="A fused projection breaks when it is split",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "With two parts and two ranks, which rows does rank 0 get, and what are they for?",
        "There are two cuts, into parts and into shares. Which has to come first?",
    ),
    why=(
        "One rank had all the gates and the other all the values, and each multiplied one half of "
        "its piece by the other. `ColwiseParallel` makes that same consecutive cut, so models that "
        "are written for it keep queries, keys and values in layers of their own."
    ),
    read_more="docs/stable/distributed.tensor.parallel.html",
    teaches=("fused-layer-cut-across",),
)
