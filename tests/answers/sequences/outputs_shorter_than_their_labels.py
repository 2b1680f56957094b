import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.trials import right, wrong

STARTER = "width-lost"


@right
def pads_afterwards(lstm, x, lengths):
    outputs = pad_packed_sequence(lstm(pack_padded_sequence(x, lengths, True, False))[0], True)[0]
    return F.pad(outputs, (0, 0, 0, x.shape[1] - outputs.shape[1]))


@right
def row_by_row(lstm, x, lengths):
    rows = [lstm(row[:n])[0] for row, n in zip(x, lengths.tolist(), strict=True)]
    return torch.stack([F.pad(row, (0, 0, 0, x.shape[1] - len(row))) for row in rows])


@wrong("padding-leaks")
def masks_afterwards(lstm, x, lengths):
    return lstm(x)[0] * (torch.arange(x.shape[1]) < lengths[:, None]).to(x.device)[..., None]


@wrong("wrong-shape")
def time_first(lstm, x, lengths):
    return pads_afterwards(lstm, x, lengths).transpose(0, 1)


@wrong("graph-is-cut")
def detached(lstm, x, lengths):
    return pads_afterwards(lstm, x, lengths).detach()


@wrong("outputs-shifted")
def pads_the_left(lstm, x, lengths):
    outputs, _ = pad_packed_sequence(lstm(pack_padded_sequence(x, lengths, True, False))[0], True)
    return torch.nn.functional.pad(outputs, (0, 0, x.shape[1] - outputs.shape[1], 0))
