"""A sampler that divides the data by global rank, where several ranks share one model."""

import torch
from torch.utils.data import DistributedSampler

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type


def indices_of(make_sampler: Answer, count: int, grid: torch.Tensor, rank: int) -> list[int]:
    sampler = make_sampler(range(count), grid.clone(), rank)
    if not isinstance(sampler, DistributedSampler):
        raise wrong_type(sampler, "a `DistributedSampler`")
    return list(sampler)


def check(make_sampler: Answer, trial: Trial) -> None:
    count = 6 * int(trial.randint(1, 3))
    grids = [torch.arange(rows * columns).view(rows, columns) for rows, columns in [(2, 2), (3, 2)]]
    grids += [grids[1].T, torch.tensor([[0, 1]]), torch.tensor([[0], [1]])]
    grids.append(torch.tensor([[4, 0, 3], [1, 5, 2]]))
    for grid in grids:
        rows = grid.tolist()
        drawn = {rank: indices_of(make_sampler, count, grid, rank) for row in rows for rank in row}
        evidence = (
            f"The grid is `{rows}`, and there are {count} samples.",
            Table({f"rank {rank}": str(indices) for rank, indices in drawn.items()}),
        )
        for row in rows:
            if any(drawn[rank] != drawn[row[0]] for rank in row):
                raise Mistake(
                    "partners-get-other-data",
                    f"Ranks {row} share one copy of the model, and draw different samples.",
                    *evidence,
                    ask="What do those ranks have in common? Is that all that the sampler is told?",
                )
        seen = sorted(index for row in rows for index in drawn[row[0]])
        if seen != list(range(count)):
            raise Mistake(
                "epoch-not-covered",
                "Between them, the copies of the model do not see every sample once.",
                *evidence,
                ask="How many shares are there? Does each copy take its own, of one shuffle?",
            )


CASE = Case(
    title="The loss stalls on a two-dimensional mesh",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Ranks in one row add up their partial results. What must be true of their inputs?",
        "To the sampler, a whole row is one replica. It needs the number of rows, and the row "
        "in which this rank is found.",
    ),
    why=(
        "A row added half a result for one sample to half a result for another, and the shapes "
        "fitted. Data is divided among copies of the model, not among processes. With a real mesh, "
        'the two numbers are `mesh["data"].size()` and `mesh["data"].get_local_rank()`.'
    ),
    read_more="docs/stable/distributed.html#devicemesh",
    teaches=("partners-get-other-data",),
    runs_on="cpu",
)
