import math

import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "perplexities-averaged"


def losses(model, stream, context):
    pairs = zip(stream[:-1].split(context), stream[1:].split(context), strict=True)
    return [F.cross_entropy(model(x[None])[0], y, reduction="none") for x, y in pairs]


@right
def joins_the_losses(model, stream, context):
    return torch.cat(losses(model, stream, context)).mean().exp()


@right
def by_a_geometric_mean(model, stream, context):
    parts = losses(model, stream, context)
    return math.prod(math.exp(part.mean()) ** (len(part) / (len(stream) - 1)) for part in parts)


@wrong("batches-count-equally")
def mean_of_means(model, stream, context):
    return torch.stack([part.mean() for part in losses(model, stream, context)]).mean().exp()


@wrong("first-token-counted")
def divides_by_the_length(model, stream, context):
    return (torch.cat(losses(model, stream, context)).sum() / len(stream)).exp()


@wrong("window-does-not-fit")
def one_long_window(model, stream, context):
    return joins_the_losses(model, stream, len(stream))


@wrong("wrong-values")
def drops_the_last_window(model, stream, context):
    return torch.cat(losses(model, stream, context)[:-1]).mean().exp()


@wrong("loss-for-perplexity")
def stops_at_the_loss(model, stream, context):
    return torch.cat(losses(model, stream, context)).mean()
