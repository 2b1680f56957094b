import torch

from tests.trials import right, wrong

STARTER = "clips"


def grid(low, high):
    scale = float(high - low) / 255
    return scale, round(-float(low) / scale)


@right
def joins_the_batches(batches):
    return grid(*torch.cat([torch.zeros(1), *(x.flatten() for x in batches)]).aminmax())


@right
def keeps_tensors(batches):
    low, high = torch.cat(batches).aminmax()
    low, high = low.clamp(max=0), high.clamp(min=0)
    return (high - low) / 255, (255 * low / (low - high)).round().int()


@wrong("zero-out-of-range")
def leaves_zero_out(batches):
    return grid(*torch.cat(batches).aminmax())


@wrong("clips")
def averages_the_ranges(batches):
    return grid(*torch.tensor([x.aminmax() for x in batches]).mean(dim=0))


@wrong("zero-between-codes")
def does_not_round(batches):
    low, high = torch.cat(batches).aminmax()
    return (high - low) / 255, 255 * low / (low - high)


@wrong("wastes-codes")
def is_symmetric(batches):
    return torch.cat(batches).abs().max() / 127, 128


def span(batches):
    return torch.cat([torch.zeros(1), *(x.flatten() for x in batches)]).aminmax()


@wrong("counts-codes")
def divides_by_256(batches):
    low, high = span(batches)
    scale = (high - low) / 256
    return scale, (-low / scale).round().clamp(max=255)


@wrong("swapped")
def returns_the_zero_point_first(batches):
    return grid(*span(batches))[::-1]


@wrong("range-shifted")
def clamps_the_zero_point(batches):
    scale, zero_point = grid(*torch.cat(batches).aminmax())
    return scale, min(max(zero_point, 0), 255)


@wrong("raised")
def stacks_the_batches(batches):
    return grid(*span([torch.stack(batches)]))


@wrong("clips")
def starts_at_zero(batches):
    return grid(0, span(batches)[1])


@wrong("clips")
def trims_the_rarest_values(batches):
    ordered = torch.cat(batches).flatten().sort().values
    rare = len(ordered) // 1000
    return grid(*span([ordered[rare : len(ordered) - rare]]))
