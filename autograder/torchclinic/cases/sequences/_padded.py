"""Padded batches, and what a recurrent layer makes of each row alone."""

from typing import NamedTuple

import torch
from torch import nn

from torchclinic.checking import Mistake, Trial, compare, on_error
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import reaches

# Unsorted, with a tie and a single step; all shorter than the tensor; and a batch of one.
LENGTHS = ([3, 7, 1, 5, 3], [2, 4, 3], [4])
TIME, FEATURES, HIDDEN = 7, 2, 6


class RowsAlone(NamedTuple):
    outputs: torch.Tensor  # (batch, time, directions * hidden), zero at the padding
    h: torch.Tensor  # (layers * directions, batch, hidden)
    c: torch.Tensor


def make_lstm(trial: Trial, layers: int, *, bidirectional: bool = False) -> nn.LSTM:
    lstm = nn.LSTM(FEATURES, HIDDEN, layers, batch_first=True, bidirectional=bidirectional)
    for parameter in lstm.parameters():
        nn.init.uniform_(parameter, -0.8, 0.8, generator=trial.generator)
    return lstm.to(trial.device)


def rows_alone(lstm: nn.LSTM, x: torch.Tensor, lengths: list[int]) -> RowsAlone:
    runs = [lstm(x[row : row + 1, :length]) for row, length in enumerate(lengths)]
    padded = [nn.functional.pad(out, (0, 0, 0, x.shape[1] - out.shape[1])) for out, _ in runs]
    h, c = (torch.cat([state[part] for _, state in runs], dim=1) for part in (0, 1))
    return RowsAlone(torch.cat(padded), h, c)


def run_padded(answer: Answer, lstm: nn.LSTM, x: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    unsorted = Mistake(
        "needs-sorted-rows",
        "Your code works only if the rows come longest first.",
        f"The lengths were {lengths}.",
        ask="Which argument does the error message mention?",
    )
    with on_error("must be sorted", unsorted):
        yours: torch.Tensor = call(answer, lstm=lstm, x=x, lengths=torch.tensor(lengths))[0]
    return yours


def expect_padding_unread(
    answer: Answer, lstm: nn.LSTM, x: torch.Tensor, lengths: list[int], trial: Trial
) -> None:
    length = lengths[0]
    padded, bare = (run_padded(answer, lstm, row, [length]) for row in (x[:1], x[:1, :length]))
    if trial.expect_tensor(padded).dim() == 3:
        padded = padded[:, :length]
    if padded.shape == trial.expect_tensor(bare).shape and not trial.close(padded, bare):
        raise Mistake(
            "padding-leaks",
            "The same row gets another result when there is padding after it.",
            f"It has {length} real steps, and we added {x.shape[1] - length} of padding.",
            compare(bare, padded),
            ask="Which steps has the layer read by the time you look at it?",
        )


def expect_top_hidden(yours: torch.Tensor, alone: RowsAlone, sides: int, trial: Trial) -> None:
    """`yours` should be the top layer's final `h`, with its `sides` directions side by side."""
    expected = torch.cat(list(alone.h[-sides:]), dim=1)
    if len(alone.h) > sides and trial.close(yours, torch.cat(list(alone.h[:sides]), dim=1)):
        raise Mistake(
            "bottom-layer-read",
            "You return the state of the bottom layer. The layers above it have no effect.",
            compare(expected, yours),
            ask="In which order does the first axis of the state list the layers?",
        )
    if trial.close(yours, torch.cat(list(alone.c[-sides:]), dim=1)):
        raise Mistake(
            "cell-state-read",
            "You return the cell state, and not the hidden state.",
            compare(expected, yours),
            ask="An LSTM's state is a pair. Which of the two is also its output?",
        )
    trial.expect_close(yours, expected)


def expect_trainable(yours: torch.Tensor, weight: torch.Tensor, name: str) -> None:
    if not reaches(yours, weight):
        raise Mistake(
            "graph-is-cut",
            f"The values are right, but no gradient gets from them back to {name}.",
            ask="Which step makes a tensor that has no `grad_fn`?",
        )
