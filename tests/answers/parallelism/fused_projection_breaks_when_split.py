import torch

from tests.trials import right, wrong

STARTER = "fused-layer-cut-across"


@right
def by_unflattening(fused, parts, rank, size):
    return fused.unflatten(0, (parts, size, -1))[:, rank].flatten(0, 1)


@right
def by_stepping_through_pieces(fused, parts, rank, size):
    return torch.cat(fused.chunk(parts * size)[rank::size])


@wrong("rows-out-of-place")
def deals_like_cards(fused, parts, rank, size):
    return fused[rank::size]


@wrong("fused-layer-cut-across")
def always_two_parts(fused, parts, rank, size):
    return by_stepping_through_pieces(fused, 2, rank, size)


@wrong("wrong-shape")
def stacks(fused, parts, rank, size):
    return torch.stack(fused.chunk(parts * size)[rank::size])


@wrong("wrong-values")
def scales_the_share(fused, parts, rank, size):
    return by_unflattening(fused, parts, rank, size) / size
