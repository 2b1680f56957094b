import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "axes-summed-apart"


@right
def by_matmul(q, k, v):
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    return ((q @ k.mT / q.shape[3] ** 0.5).softmax(3) @ v).transpose(1, 2)


@right
def other_letters(q, k, v, dim=2):
    scores = torch.einsum("nihd,njhd->nijh", q, k) / q.shape[3] ** 0.5
    return torch.einsum("nijh,njhd->nihd", scores.softmax(dim), v)


@wrong("softmax-over-wrong-dimension")
def over_queries(q, k, v):
    return other_letters(q, k, v, dim=1)


@wrong("wrong-values")
def unscaled(q, k, v):
    return by_matmul(2 * q, k, v)


@wrong("ready-made")
def fused(q, k, v):
    return F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v))).transpose(1, 2)


@wrong("values-unmixed")
def with_the_queries_letter(q, k, v):
    return torch.einsum("bhqk,bqhs->bqhs", torch.einsum("bqhs,bkhs->bhqk", q, k).softmax(3), v)
