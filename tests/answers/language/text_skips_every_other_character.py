import torch

from tests.trials import right, wrong

STARTER = "targets-shifted-twice"


def rows(stream, starts, length):
    return torch.stack([stream[start : start + length] for start in starts])


@right
def by_unfolding(stream, starts, length):
    tokens = stream.unfold(0, length, 1)[starts]
    return tokens, tokens


@right
def ignores_the_unused_label(stream, starts, length):
    labels = rows(stream, starts, length)
    labels[:, 0] = -100
    return rows(stream, starts, length), labels


@wrong("target-in-input")
def shifts_back(stream, starts, length):
    return rows(stream, starts, length), rows(stream, starts, length).roll(1, 1)


@wrong("wrong-shape")
def cuts_the_labels(stream, starts, length):
    return rows(stream, starts, length), rows(stream, starts, length)[:, 1:]


@wrong("wrong-values")
def ignores_the_last(stream, starts, length):
    labels = rows(stream, starts, length)
    labels[:, -1] = -100
    return rows(stream, starts, length), labels


@wrong("rows-start-late")
def shifts_the_tokens_too(stream, starts, length):
    return rows(stream[1:], starts, length), rows(stream[1:], starts, length)
