import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "batches-count-equally"


def count(pieces):
    return sum(int((y != -100).sum()) for _, y in pieces)


def weighted_means(model, pieces):
    total = 0
    for x, y in pieces:
        loss = F.cross_entropy(model(x).mT, y) * count([(x, y)]) / count(pieces)
        loss.backward()
        total += loss.item()
    return total


wrong("empty-piece-gives-nan")(weighted_means)


@right
def skips_empty_pieces(model, pieces):
    return weighted_means(model, [each for each in pieces if count([each])])


def summed(model, pieces):
    total = 0
    for x, y in pieces:
        loss = F.cross_entropy(model(x).mT, y, reduction="sum")
        loss.backward()
        total += loss.detach()
    return total


@right
def divides_afterwards(model, pieces):
    total = summed(model, pieces)
    for weight in model.parameters():
        weight.grad /= count(pieces)
    return total / count(pieces)


@wrong("wrong-divisor")
def counts_ignored_targets(model, pieces):
    total, places = summed(model, pieces), sum(y.numel() for _, y in pieces)
    model.weight.grad /= places
    return total / places


@wrong("wrong-values")
def returns_the_sum(model, pieces):
    return divides_afterwards(model, pieces) * count(pieces)


@wrong("wrong-divisor")
def divides_only_the_loss(model, pieces):
    return summed(model, pieces) / count(pieces)


@wrong("pieces-not-freed")
def one_backward(model, pieces):
    loss = sum(F.cross_entropy(model(x).mT, y, reduction="sum") for x, y in pieces) / count(pieces)
    loss.backward()
    return loss.item()
