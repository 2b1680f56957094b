import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "prompt-mask-off-by-one"


def by_row(logits, tokens, starts, ends):
    bounds = enumerate(zip(starts.tolist(), ends.tolist(), strict=True))
    return [
        F.cross_entropy(logits[row, a - 1 : b - 1], tokens[row, a:b], reduction="none")
        for row, (a, b) in bounds
    ]


@right
def sliced(logits, tokens, starts, ends):
    return torch.cat(by_row(logits, tokens, starts, ends)).mean()


@right
def weighted(logits, tokens, starts, ends):
    at = torch.arange(1, tokens.shape[1], device=tokens.device)
    counts = (at >= starts[:, None]) & (at < ends[:, None])
    losses = F.cross_entropy(logits[:, :-1].mT, tokens[:, 1:], reduction="none")
    return (losses * counts).sum() / counts.sum()


@wrong("prompt-counts")
def whole_text(logits, tokens, starts, ends):
    return weighted(logits, tokens, 0 * starts, ends)


@wrong("padding-counts-in-loss")
def mends_the_start_only(logits, tokens, starts, ends):
    return weighted(logits, tokens, starts, ends + 1)


@wrong("rows-weigh-the-same")
def mean_of_rows(logits, tokens, starts, ends):
    return torch.stack([row.mean() for row in by_row(logits, tokens, starts, ends)]).mean()


@wrong("graph-is-cut")
def detached(logits, tokens, starts, ends):
    return weighted(logits.detach(), tokens, starts, ends)
