import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.trials import right, wrong

STARTER = "padding-continued"


@right
def row_by_row(model, prompts):
    logits = model(pad_sequence(prompts, True, 1))
    return torch.stack([row[len(prompt) - 1] for row, prompt in zip(logits, prompts, strict=True)])


@right
def pads_left_and_masks(model, prompts):
    real = pad_sequence([p >= 0 for p in prompts], True, padding_side="left")
    mask = real[:, None, None].expand(-1, 1, real.shape[1], -1).tril()
    tokens, positions = (
        pad_sequence(prompts, True, padding_side="left"),
        real.cumsum(1) - real.long(),
    )
    return model(tokens, positions, lambda _, *x: F.scaled_dot_product_attention(*x, mask))[:, -1]


@wrong("padding-leaks")
def only_pads_left(model, prompts):
    return model(pad_sequence(prompts, True, padding_side="left"))[:, -1]


@wrong("not-one-batch")
def one_at_a_time(model, prompts):
    return torch.cat([model(prompt[None])[:, -1] for prompt in prompts])


@wrong("read-too-early")
def counts_by_value(model, prompts):
    tokens = pad_sequence(prompts, True)
    return model(tokens)[torch.arange(len(tokens)), (tokens != 0).sum(1) - 1]
