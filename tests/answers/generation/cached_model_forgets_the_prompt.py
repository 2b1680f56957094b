import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "causal-mask-misaligned"


@right
def by_places(q, k, v, before=torch.le):
    places = torch.arange(k.shape[2], device=k.device)
    return F.scaled_dot_product_attention(q, k, v, before(places, places[-q.shape[2] :, None]))


@right
def pads_the_queries(q, k, v):
    padded = F.pad(q, (0, 0, k.shape[2] - q.shape[2], 0))
    return F.scaled_dot_product_attention(padded, k, v, is_causal=True)[:, :, -q.shape[2] :]


@wrong("future-seen")
def causal_only_when_square(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=q.shape == k.shape)


@wrong("visible-key-hidden")
def hides_itself(q, k, v):
    return by_places(q, k, v, before=torch.lt)


@wrong("wrong-values")
def scales_twice(q, k, v):
    return by_places(q / q.shape[3] ** 0.5, k, v)
