import copy

import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "cache-outlives-request"


def at_once(model, opening, request, start=None):
    cached = opening[0][0].shape[2]

    def attend(layer, q, k, v):
        k, v = (torch.cat(pair, 2) for pair in zip(opening[layer], (k, v), strict=True))
        return F.scaled_dot_product_attention(
            q, k, v, k.new_ones(len(request), k.shape[2]).tril(cached) > 0
        )

    positions = torch.arange(len(request), device=request.device) + (
        cached if start is None else start
    )
    return model(request[None], positions[None], attend)[0, -1]


right(at_once)


@right
def copies_deeply(model, opening, request):
    return at_once(model, copy.deepcopy(opening), request)


@wrong("opening-lost")
def clears_it(model, opening, request):
    logits = at_once(model, opening, request)
    opening.clear()
    return logits


@wrong("opening-unused")
def starts_empty(model, opening, request):
    return model(request[None])[0, -1]


@wrong("request-misread")
def counts_from_zero(model, opening, request):
    return at_once(model, opening, request, start=0)
