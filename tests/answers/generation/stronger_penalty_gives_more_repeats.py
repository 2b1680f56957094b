import torch

from tests.trials import right, wrong

STARTER = "penalty-rewards"


def lowered(x, penalty):
    return torch.minimum(x * penalty, x / penalty)


@right
def by_a_mask(logits, seen, penalty):
    mask = torch.zeros_like(logits).scatter(1, seen, 1.0) > 0
    return torch.where(mask, lowered(logits, penalty), logits)


@right
def by_a_loop(logits, seen, penalty, once=set):
    result = logits.clone()
    for row, tokens in enumerate(seen.tolist()):
        for token in once(tokens):
            result[row, token] = lowered(result[row, token], penalty)
    return result


@wrong("penalised-each-time")
def each_time(logits, seen, penalty):
    return by_a_loop(logits, seen, penalty, once=list)


@wrong("unseen-token-changed")
def mixes_rows(logits, seen, penalty):
    return by_a_mask(logits, seen.flatten().expand(len(seen), -1), penalty)


@wrong("penalty-rewards")
def multiplies(logits, seen, penalty):
    return logits.scatter(1, seen, logits.gather(1, seen) * penalty)


@wrong("penalty-subtracted")
def subtracts(logits, seen, penalty):
    return logits.scatter(1, seen, logits.gather(1, seen) - penalty)
