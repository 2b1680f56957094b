from torch.utils.data import DistributedSampler

from tests.trials import right, wrong

STARTER = "partners-get-other-data"


def row_of(grid, rank):
    return next(number for number, row in enumerate(grid.tolist()) if rank in row)


@right
def from_the_last_row(dataset, grid, rank):
    return DistributedSampler(dataset, len(grid), len(grid) - 1 - row_of(grid, rank), seed=3)


@right
def with_a_tensor_for_the_row(dataset, grid, rank):
    return DistributedSampler(dataset, grid.shape[0], (grid == rank).nonzero()[0, 0])


@wrong("partners-get-other-data")
def assumes_the_order(dataset, grid, rank):
    return DistributedSampler(dataset, len(grid), rank // grid.shape[1])


@wrong("epoch-not-covered")
def too_many_shares(dataset, grid, rank):
    return DistributedSampler(dataset, grid.numel(), row_of(grid, rank))


@wrong("epoch-not-covered")
def all_get_everything(dataset, grid, rank):
    return DistributedSampler(dataset, 1, 0)


@wrong("wrong-type")
def returns_the_row(dataset, grid, rank):
    return row_of(grid, rank)
