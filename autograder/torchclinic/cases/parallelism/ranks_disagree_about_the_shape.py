"""`DTensor.from_local` takes every rank's piece to be as large as its own."""

from typing import Any

import torch
import torch.distributed as dist

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.ranks import rank_device

SIZE = 3


def wrap_each(as_dtensor: Answer, tables: list[torch.Tensor]) -> list[Any]:
    from torch.distributed.tensor import DTensor, Shard

    mesh = dist.init_device_mesh(rank_device().type, (SIZE,))
    found: list[Any] = []
    for table in tables:
        yours = as_dtensor(table.chunk(SIZE)[dist.get_rank()].clone().to(rank_device()), mesh)
        if not isinstance(yours, DTensor):
            found.append(wrong_type(yours, "a `DTensor`"))
        elif tuple(yours.placements) != (Shard(0),):
            found.append(
                Mistake(
                    "not-sharded-by-rows",
                    "Your DTensor is not sharded by rows.",
                    Table({"its placements": yours.placements}),
                    ask="Which placement says that each rank holds some of the rows?",
                )
            )
        else:
            found.append((tuple(yours.shape), yours.to_local().detach().cpu().clone()))
    return found


def check(as_dtensor: Answer, trial: Trial) -> None:
    tables = [trial.randn(6, 4), trial.randn(7, 2), trial.randn(11, 5)]
    ranks = on_ranks(wrap_each, as_dtensor, tables, size=SIZE)
    for table, *found in zip(tables, *ranks, strict=True):
        for each in found:
            if isinstance(each, Mistake):
                raise each
        pieces, shapes = table.chunk(SIZE), [shape for shape, _ in found]
        evidence = Table(
            {"its piece": [piece.shape for piece in pieces], "your DTensor": shapes},
            header=[f"rank {rank}" for rank in range(SIZE)],
        )
        if len(set(shapes)) > 1:
            raise Mistake(
                "shapes-differ",
                "The ranks disagree about the shape of one DTensor.",
                evidence,
                ask="From what does each rank work out the shape? What can it not know alone?",
            )
        if shapes[0] != table.shape:
            raise Mistake(
                "not-the-whole-shape",
                f"The ranks agree on a shape, but the whole table's is {tuple(table.shape)}.",
                evidence,
                ask="How many rows do the pieces have between them?",
            )
        for rank, (_, local) in enumerate(found):
            trial.expect_close(local, pieces[rank], f"`to_local()` on rank {rank}")


CASE = Case(
    title="The ranks disagree about the shape",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Multiply each rank's number of rows by the number of ranks.",
        "`help(DTensor.from_local)` has two arguments for this, which go together. No rank knows "
        "the number of rows by itself.",
    ),
    why=(
        "`from_local` does not ask the other ranks about their sizes. Unless it is given a shape "
        "and a stride, it takes all pieces to be like its own. That holds until a size does not "
        "divide, as the sizes of vocabularies often do not."
    ),
    read_more="docs/stable/distributed.tensor.html",
    runs_on="ranks",
)
