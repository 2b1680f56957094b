import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "calls-grow-with-the-batch"


def own(logits, labels):
    return logits[torch.arange(len(labels)), labels]


@right
def top_two(logits, labels):
    best, index = logits.topk(2)
    return own(logits, labels) - torch.where(index[:, 0] == labels, best[:, 1], best[:, 0])


@right
def vmapped(logits, labels):
    def one(row, label):
        is_right = torch.arange(len(row)) == label
        return (row * is_right).sum() - row.masked_fill(is_right, -torch.inf).max()

    return torch.vmap(one)(logits, labels)


@right
def loops_over_the_classes(logits, labels):
    best = torch.full((len(labels),), -torch.inf)
    for number, column in enumerate(logits.T):
        best = torch.where(labels == number, best, best.maximum(column))
    return own(logits, labels) - best


@wrong("calls-grow-with-the-batch")
def a_comprehension(logits, labels):
    hidden = logits.scatter(1, labels[:, None], -torch.inf)
    return own(logits, labels) - torch.stack([row.max() for row in hidden])


@wrong("own-score-competes")
def plain_maximum(logits, labels):
    return own(logits, labels) - logits.amax(1)


@wrong("zero-competes")
def multiplies_by_a_mask(logits, labels):
    return own(logits, labels) - (logits * (1 - F.one_hot(labels, logits.shape[1]))).amax(1)


@wrong("input-changed")
def hides_in_place(logits, labels):
    scores = own(logits, labels)
    logits[torch.arange(len(labels)), labels] = -torch.inf
    return scores - logits.amax(1)


@wrong("gradient-lost")
def plain_python(logits, labels):
    pairs = zip(logits.tolist(), labels.tolist(), strict=True)
    return torch.tensor([row.pop(label) - max(row) for row, label in pairs])


@wrong("wrong-shape")
def broadcasts(logits, labels):
    return logits.gather(1, labels[:, None]) - logits.amax(1)


@wrong("classes-from-labels")
def lets_one_hot_guess(logits, labels):
    return own(logits, labels) - logits.masked_fill(F.one_hot(labels).bool(), -torch.inf).amax(1)


@wrong("tie-ignored")
def hides_by_value(logits, labels):
    score = own(logits, labels)
    return score - logits.masked_fill(logits == score[:, None], -torch.inf).amax(1)


@wrong("always-the-runner-up")
def second_best(logits, labels):
    return own(logits, labels) - logits.topk(2).values[:, 1]


@wrong("one-maximum-for-all")
def forgets_the_axis(logits, labels):
    return own(logits, labels) - logits.scatter(1, labels[:, None], -torch.inf).max()


@wrong("not-a-number")
def multiplies_by_infinity(logits, labels):
    return own(logits, labels) - (logits - F.one_hot(labels, logits.shape[1]) * torch.inf).amax(1)


@wrong("wrong-values")
def masks_with_minus_a_hundred(logits, labels):
    index = labels[:, None]
    return logits.gather(1, index)[:, 0] - logits.scatter(1, index, -100.0).amax(dim=1)
