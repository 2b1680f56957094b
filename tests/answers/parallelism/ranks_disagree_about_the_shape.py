import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor

from tests.trials import right, wrong

STARTER = "shapes-differ"


def gathered(value):
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def with_rows(piece, mesh, rows):
    width = piece.shape[1]
    return DTensor.from_local(piece, mesh, [Shard(0)], shape=(rows, width), stride=(width, 1))


@right
def gathers_the_lengths(piece, mesh):
    return with_rows(piece, mesh, sum(gathered(len(piece))))


@right
def gathers_and_cuts_again(piece, mesh):
    return distribute_tensor(torch.cat(gathered(piece)), mesh, [Shard(0)])


@wrong("not-the-whole-shape")
def takes_the_largest(piece, mesh):
    return with_rows(piece, mesh, mesh.size() * max(gathered(len(piece))))


@wrong("not-sharded-by-rows")
def replicates(piece, mesh):
    return DTensor.from_local(torch.cat(gathered(piece)), mesh, [Replicate()])


@wrong("wrong-type")
def a_plain_tensor(piece, mesh):
    return torch.cat(gathered(piece))
