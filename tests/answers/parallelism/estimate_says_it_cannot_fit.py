import math

from tests.trials import right, wrong

STARTER = "frozen-miscounted"


def shard(p, ranks):
    return math.ceil(len(p) / ranks) * p[0].nbytes


def copies(p):
    return 4 if p.requires_grad else 1


def buffers(model):
    return sum(b.nbytes for b in model.buffers())


@right
def by_chunks(model, ranks):
    return buffers(model) + sum(copies(p) * p.chunk(ranks)[0].nbytes for p in model.parameters())


@right
def by_kind_of_state(model, ranks):
    weights = sum(shard(p, ranks) for p in model.parameters())
    trained = sum(shard(p, ranks) for p in model.parameters() if p.requires_grad)
    return float(weights + 3 * trained + buffers(model))


@wrong("plain-model-miscounted")
def weights_only(model, ranks):
    return sum(shard(p, ranks) for p in model.parameters())


@wrong("frozen-miscounted")
def frozen_is_free(model, ranks):
    return sum(4 * shard(p, ranks) for p in model.parameters() if p.requires_grad)


@wrong("tied-miscounted")
def by_name(model, ranks):
    return sum(copies(p) * shard(p, ranks) for p in model.state_dict(keep_vars=True).values())


@wrong("buffers-miscounted")
def no_buffers(model, ranks):
    return sum(copies(p) * shard(p, ranks) for p in model.parameters())


@wrong("rows-miscounted")
def the_mean_rank(model, ranks):
    return buffers(model) + sum(copies(p) * p.nbytes for p in model.parameters()) / ranks


@wrong("dtype-miscounted")
def four_bytes_each(model, ranks):
    numbers = sum(copies(p) * p.chunk(ranks)[0].numel() for p in model.parameters())
    return buffers(model) + 4 * numbers
