import torch

from tests.trials import right, wrong

STARTER = "rank-taken-for-token"


@right
def by_masking(logits, k, fill=-torch.inf):
    least = logits.sort(descending=True).values[:, :k][:, -1:]
    return logits.masked_fill(logits < least, fill).softmax(1).multinomial(1)[:, 0]


@right
def by_indexing(logits, k):
    values, order = logits.sort(descending=True)
    return order[torch.arange(len(logits)), values[:, :k].softmax(1).multinomial(1)[:, 0]]


@wrong("tail-is-drawn")
def fills_with_zero(logits, k):
    return by_masking(logits, k, fill=0)


@wrong("k-beyond-vocabulary")
def trusts_k(logits, k):
    top = logits.topk(k)
    return top.indices.gather(1, top.values.softmax(1).multinomial(1))[:, 0]


@wrong("wrong-shares")
def evenly(logits, k):
    ranks = torch.randint(k, (len(logits), 1), device=logits.device)
    return logits.topk(k).indices.gather(1, ranks)[:, 0]


@wrong("top-k-falls-short")
def drops_the_last_kept(logits, k):
    return by_masking(logits, k - 1)
