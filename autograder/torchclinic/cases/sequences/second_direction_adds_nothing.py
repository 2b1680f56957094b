"""At a row's last step, the reverse direction has read one token."""

import torch

from torchclinic.cases.sequences import _padded
from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer


def check(both_ways: Answer, trial: Trial) -> None:
    for layers, lengths in zip((1, 2, 3), _padded.LENGTHS, strict=True):
        lstm = _padded.make_lstm(trial, layers, bidirectional=True)
        x = trial.randn(len(lengths), _padded.TIME, _padded.FEATURES)
        yours = _padded.run_padded(both_ways, lstm, x, lengths)
        trial.expect_shape(yours, (len(lengths), 2 * _padded.HIDDEN))
        _padded.expect_padding_unread(both_ways, lstm, x, lengths, trial)
        alone = _padded.rows_alone(lstm, x, lengths)
        last = torch.stack([alone.outputs[row, n - 1] for row, n in enumerate(lengths)])
        if trial.close(yours, last):
            raise Mistake(
                "reverse-read-at-start",
                "The reverse half of your summary has seen only one step of each row.",
                compare(alone.h[-1], yours[:, _padded.HIDDEN :]),
                ask="At which position does the reverse direction start, and where does it end?",
            )
        if trial.close(yours, alone.outputs[:, 0]):
            raise Mistake(
                "forward-read-at-start",
                "The forward half of your summary has seen only one step of each row.",
                compare(alone.h[-2], yours[:, : _padded.HIDDEN]),
                ask="Is there one position at which both directions have finished?",
            )
        if trial.close(yours, torch.cat([alone.h[-1], alone.h[-2]], dim=1)):
            raise Mistake(
                "directions-swapped",
                "Both halves are right, but the reverse direction's comes first.",
                ask="Which direction is the last entry of the final state?",
            )
        if trial.close(yours, alone.h[-2:].reshape(len(x), -1)) and len(x) > 1:
            raise Mistake(
                "reshape-for-permute",
                "A row of your result holds the states of other rows.",
                f"The final state has the shape {tuple(alone.h.shape)}.",
                ask="Which of its axes is the batch, and which is in your result?",
            )
        _padded.expect_top_hidden(yours, alone, 2, trial)
        _padded.expect_trainable(yours, next(lstm.parameters()), "the LSTM")


CASE = Case(
    title="A second direction adds nothing",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Change a row's first step. Which half of its summary moves?",
        "The two directions finish at opposite ends. The final state has both, layer by layer.",
    ),
    why=(
        "Outputs are lined up by position, and not by the order of reading. So at the last "
        "position the reverse direction has just begun. The final state holds each direction "
        "where it finished, and its last two entries are the top layer's."
    ),
    read_more="docs/stable/generated/torch.nn.LSTM.html",
    teaches=("reverse-read-at-start", "bottom-layer-read"),
)
