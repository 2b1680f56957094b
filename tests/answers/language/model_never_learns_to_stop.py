import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.trials import right, wrong

STARTER = "end-token-ignored"


def padded(texts, end):
    return pad_sequence([F.pad(text, (0, 1), value=end) for text in texts], True, end)


@right
def by_lengths(texts, end):
    tokens, lengths = padded(texts, end), texts[0].new_tensor([len(text) for text in texts])
    return tokens, tokens.masked_fill(
        torch.arange(tokens.shape[1], device=tokens.device) > lengths[:, None], -100
    )


@right
def by_rows(texts, end):
    labels = padded(texts, end)
    for row, text in zip(labels, texts, strict=True):
        row[len(text) + 1 :] = -100
    return padded(texts, end), labels


@wrong("end-token-ignored")
def keeps_the_first_end(texts, end):
    tokens = padded(texts, end)
    return tokens, tokens.masked_fill((tokens == end).cumsum(1) > 1, -100)


@wrong("padding-counts-in-loss")
def masks_nothing(texts, end):
    return padded(texts, end), padded(texts, end)


@wrong("ignored-label-as-token")
def ignored_tokens(texts, end):
    labels = by_rows(texts, end)[1]
    return labels, labels
