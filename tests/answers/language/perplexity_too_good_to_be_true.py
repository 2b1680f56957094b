import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "mask-inverted"


def band(q, window):
    return torch.ones(q.shape[2], q.shape[2], device=q.device).tril().triu(1 - window)


@right
def by_triangles(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, band(q, window).bool())


@right
def by_adding(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, band(q, window).log())


@wrong("future-seen")
def float_mask(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, band(q, window))


@wrong("window-has-wrong-size")
def only_causal(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@wrong("window-has-wrong-size")
def one_too_many(q, k, v, window):
    return by_triangles(q, k, v, window + 1)


@wrong("wrong-values")
def unscaled(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, band(q, window).bool(), scale=1.0)
