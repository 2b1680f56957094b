import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.trials import right, wrong

STARTER = "padding-leaks"


def state(lstm, x, lengths, is_sorted=False):
    return lstm(pack_padded_sequence(x, lengths, True, is_sorted))[1]


@right
def packed(lstm, x, lengths):
    return state(lstm, x, lengths)[0][-1]


@right
def row_by_row(lstm, x, lengths):
    return torch.stack([lstm(row[:n])[0][-1] for row, n in zip(x, lengths.tolist(), strict=True)])


@wrong("padding-leaks")
def one_step_late(lstm, x, lengths):
    return lstm(x)[0][range(len(x)), lengths.clamp(max=x.shape[1] - 1).tolist()]


@wrong("bottom-layer-read")
def first_entry(lstm, x, lengths):
    return state(lstm, x, lengths)[0][0]


@wrong("cell-state-read")
def cell(lstm, x, lengths):
    return state(lstm, x, lengths)[1][-1]


@wrong("needs-sorted-rows")
def trusts_the_order(lstm, x, lengths):
    return state(lstm, x, lengths, True)[0][-1]


@wrong("padding-returned")
def last_unpacked_column(lstm, x, lengths):
    outputs, _ = lstm(pack_padded_sequence(x, lengths, True, False))
    return pad_packed_sequence(outputs, True)[0][:, -1]
