import torch
import torch.distributed as dist

from tests.trials import right, wrong

STARTER = "hangs"


def deciding_by(combine, name, offset=0):
    def train_until(train_epoch, validate, target, epochs):
        for epoch in range(1, epochs + 1):
            train_epoch()
            losses = [None] * dist.get_world_size()
            dist.all_gather_object(losses, validate())
            if combine(losses) < target:
                return epoch + offset
        return epochs

    train_until.__name__ = name
    return train_until


def mean(losses):
    return sum(losses) / len(losses)


right(deciding_by(mean, "gathers"))
wrong("stops-too-soon")(deciding_by(lambda losses: losses[0], "rank_0_decides"))
wrong("stops-too-late")(deciding_by(sum, "forgets_to_divide"))
wrong("miscounts-epochs")(deciding_by(mean, "counts_from_zero", -1))


@right
def rank_0_announces(train_epoch, validate, target, epochs):
    trained, stop = 0, torch.zeros(1)
    while trained < epochs and not stop:
        train_epoch()
        trained += 1
        total = torch.tensor([validate()])
        dist.reduce(total, 0)
        stop = (total < target * dist.get_world_size()).float()
        dist.broadcast(stop, 0)
    return trained


wrong("assumes-two-ranks")(deciding_by(lambda losses: sum(losses) / 2, "divides_by_two"))


@wrong("sends-a-float")
def reduces_the_float(train_epoch, validate, target, epochs):
    train_epoch()
    dist.all_reduce(validate())


@wrong("stops-too-soon")
def stops_on_the_target(train_epoch, validate, target, epochs):
    for epoch in range(1, epochs + 1):
        train_epoch()
        losses = [None] * dist.get_world_size()
        dist.all_gather_object(losses, validate())
        if sum(losses) / len(losses) <= target:
            return epoch
    return epochs
