"""A masked bidirectional LSTM that agrees with `nn.LSTM` on packed input."""

from functools import partial
from typing import Any

import torch
from torch import nn

from torchclinic.cases.sequences._padded import (
    FEATURES,
    HIDDEN,
    LENGTHS,
    TIME,
    RowsAlone,
    make_lstm,
    rows_alone,
)
from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import gradients, leaf

Parts = tuple[Answer, Answer]
READY_MADE = {
    "nn.LSTM": nn.LSTM,
    "nn.LSTMCell": nn.LSTMCell,
    "torch.lstm": torch.lstm,
    "torch.lstm_cell": torch.lstm_cell,
}


def one_step(parts: Parts, trial: Trial) -> None:
    lstm = make_lstm(trial, 1)
    w_ih, w_hh, b_ih, b_hh = weights = tuple(lstm.parameters())
    x, h, c = trial.randn(3, FEATURES), trial.randn(3, HIDDEN), trial.randn(3, HIDDEN)
    with by_hand(READY_MADE):
        result, _ = call(parts[0], x=x, h=h, c=c, weights=weights)
    yours_h, yours_c = trial.expect_tuple(result, "h", "c")
    expected_h, expected_c = (part[0] for part in lstm(x[:, None], (h[None], c[None]))[1])
    for bias in (b_ih, b_hh):
        i, f, g, _ = (x @ w_ih.T + h @ w_hh.T + bias).chunk(4, dim=1)
        if trial.close(yours_c, f.sigmoid() * c + i.sigmoid() * g.tanh()):
            raise Mistake(
                "bias-left-out",
                "Your gates use only one of the two biases.",
                compare(expected_c, yours_c),
                ask="How many tensors does `weights` hold, and how many do you use?",
            )
    trial.expect_close(yours_c, expected_c, "Your new `c`")
    trial.expect_close(yours_h, expected_h, "Your new `h`")


def run(
    parts: Parts, lstm: nn.LSTM, x: torch.Tensor, lengths: list[int], trial: Trial
) -> RowsAlone:
    weights = tuple(lstm.parameters())
    with by_hand(READY_MADE):
        result, _ = call(
            parts[1], x=x, lengths=torch.tensor(lengths), forward=weights[:4], reverse=weights[4:]
        )
    outputs, h, c = trial.expect_tuple(result, "outputs", "h", "c")
    trial.expect_shape(outputs, (*x.shape[:2], 2 * HIDDEN), "`outputs`")
    trial.expect_shape(h, (2, len(x), HIDDEN), "`h`")
    trial.expect_shape(c, (2, len(x), HIDDEN), "`c`")
    return RowsAlone(outputs, h, c)


def both(parts: Parts, lengths: list[int], trial: Trial) -> tuple[RowsAlone, RowsAlone]:
    """The learner's result, and the right one."""
    lstm, x = make_lstm(trial, 1, bidirectional=True), trial.randn(len(lengths), TIME, FEATURES)
    return run(parts, lstm, x, lengths, trial), rows_alone(lstm, x, lengths)


def full_rows(parts: Parts, trial: Trial, side: int) -> None:
    yours, expected = both(parts, [TIME] * 3, trial)
    half, due = (each.outputs.chunk(2, dim=2)[side] for each in (yours, expected))
    if trial.close(half, due.flip(1)):
        raise Mistake(
            "outputs-in-reading-order",
            "One direction's outputs are right, but back to front.",
            compare(due[0], half[0]),
            ask="Which position of the input does your first output belong to?",
        )
    name = ("forward", "reverse")[side]
    trial.expect_close(half, due, f"The {name} half of `outputs`")
    trial.expect_close(yours.h[side], expected.h[side], f"The {name} `h`")
    trial.expect_close(yours.c[side], expected.c[side], f"The {name} `c`")


def padding(parts: Parts, trial: Trial) -> None:
    for lengths in LENGTHS:
        yours, expected = both(parts, lengths, trial)
        for side, name in enumerate(("forward", "reverse")):
            for part, got, due in [("h", yours.h, expected.h), ("c", yours.c, expected.c)]:
                if not trial.close(got[side], due[side]):
                    raise Mistake(
                        "padding-leaks",
                        f"The {name} `{part}` is right without padding, and wrong with it.",
                        f"The lengths are {lengths}, in a tensor of {TIME} steps.",
                        compare(due[side], got[side]),
                        ask="What should a step of padding do to each part of a row's state?",
                    )
        for row, length in enumerate(lengths):
            if yours.outputs[row, length:].any():
                raise Mistake(
                    "padding-has-outputs",
                    f"Row {row} has {length} real steps, and outputs after them that are not zero.",
                    compare(expected.outputs[row], yours.outputs[row]),
                    ask="At a step of padding, are the state and the output the same thing?",
                )
        trial.expect_close(yours.outputs, expected.outputs, "`outputs`")


def same_gradients(parts: Parts, trial: Trial) -> None:
    lstm, lengths = make_lstm(trial, 1, bidirectional=True), LENGTHS[0]
    x = leaf(trial.randn(len(lengths), TIME, FEATURES))
    inputs: dict[str, Any] = {"x": x, **dict(lstm.named_parameters())}
    yours, expected = (
        sum((part.sin().sum() for part in result), start=0 * x.sum())
        for result in (run(parts, lstm, x, lengths, trial), rows_alone(lstm, x, lengths))
    )
    found = gradients(yours, *inputs.values()), gradients(expected, *inputs.values())
    for name, got, due in zip(inputs, *found, strict=True):
        if not trial.close(got, due, slack=10):
            raise Mistake(
                "graph-is-cut",
                f"Your values are right, but the gradient of `{name}` is not.",
                compare(due, got),
                ask="Can a gradient get from the last step back to the first?",
            )


CASE = Case(
    title="A masked bidirectional LSTM",
    difficulty=3,
    minutes=40,
    points=3,
    check=Requirements(
        {
            "One step agrees with torch's.": one_step,
            "The forward direction reads full rows.": partial(full_rows, side=0),
            "So does the reverse direction.": partial(full_rows, side=1),
            "Padding changes no state, and its outputs are zero.": padding,
            "The gradients agree too.": same_gradients,
        }
    ),
    hints=(
        "`F.linear` makes all four gates at once, and `chunk` parts them.",
        "Write one loop that takes its order of positions as an argument. Store each output "
        "under its position, and the reverse direction needs no flipping.",
        "`t < lengths` says which rows are real at step `t`. Take the step for all rows, then "
        "choose between the new state and the old with `torch.where`.",
    ),
    why=(
        "One rule serves both directions: on padding, keep the state. Forwards, that preserves "
        "the last real state. In reverse, it holds the state at zero until the row begins. "
        "Packing gets the same result by leaving those rows out of the step."
    ),
    read_more="docs/stable/generated/torch.nn.LSTM.html",
    teaches=("padding-leaks",),
)
