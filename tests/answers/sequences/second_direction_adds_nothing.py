import torch
from torch.nn.utils.rnn import pack_padded_sequence

from tests.trials import right, wrong

STARTER = "reverse-read-at-start"


def hidden(lstm, x, lengths):
    return lstm(pack_padded_sequence(x, lengths, True, False))[1][0]


@right
def transposed(lstm, x, lengths):
    return hidden(lstm, x, lengths)[-2:].transpose(0, 1).flatten(1)


@right
def from_both_ends(lstm, x, lengths):
    size = lstm.hidden_size
    rows = [lstm(row[:n])[0] for row, n in zip(x, lengths.tolist(), strict=True)]
    return torch.stack([torch.cat([row[-1, :size], row[0, size:]]) for row in rows])


@wrong("bottom-layer-read")
def first_two(lstm, x, lengths):
    return hidden(lstm, x, lengths)[:2].transpose(0, 1).flatten(1)


@wrong("reshape-for-permute")
def reshaped(lstm, x, lengths):
    return hidden(lstm, x, lengths)[-2:].reshape(len(x), -1)


@wrong("padding-leaks")
def unpacked(lstm, x, lengths):
    return lstm(x)[1][0][-2:].transpose(0, 1).flatten(1)


@wrong("directions-swapped")
def last_entry_first(lstm, x, lengths):
    h = hidden(lstm, x, lengths)
    return torch.cat([h[-1], h[-2]], dim=1)


@wrong("forward-read-at-start")
def first_position(lstm, x, lengths):
    return torch.stack([lstm(row[:n])[0][0] for row, n in zip(x, lengths.tolist(), strict=True)])
