"""Unpacking pads to the longest row, and not to the width that came in."""

from torchclinic.cases.sequences import _padded
from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer


def check(read_steps: Answer, trial: Trial) -> None:
    for lengths in reversed(_padded.LENGTHS):  # first those in which every row has padding
        lstm = _padded.make_lstm(trial, 1, bidirectional=True)
        x = trial.randn(len(lengths), _padded.TIME, _padded.FEATURES)
        yours = trial.expect_tensor(_padded.run_padded(read_steps, lstm, x, lengths))
        expected = _padded.rows_alone(lstm, x, lengths).outputs
        if yours.shape != expected.shape and yours.shape[:2] == (len(x), max(lengths)):
            raise Mistake(
                "width-lost",
                "When every row has some padding, your outputs are shorter than the input.",
                Table({"lengths": str(lengths), "`x`": x.shape, "yours": yours.shape}),
                ask="What does a packed sequence know about the tensor that it came from?",
            )
        trial.expect_shape(yours, expected.shape)
        if not yours[:, 0].any() and yours.any():
            raise Mistake(
                "outputs-shifted",
                "Your outputs begin with zeros, so they do not line up with the steps of `x`.",
                ask="At which end of a row is its padding?",
            )
        _padded.expect_padding_unread(read_steps, lstm, x, lengths, trial)
        trial.expect_close(yours, expected)
        _padded.expect_trainable(yours, next(lstm.parameters()), "the LSTM")


CASE = Case(
    title="Some batches' outputs are shorter than their labels",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Compare the width of the result with the largest length.",
        "Packing threw the old width away. Read the arguments of `pad_packed_sequence`.",
    ),
    why=(
        "A packed sequence holds real steps only, so unpacking pads to the longest row unless "
        "`total_length` says otherwise. The fault sleeps while each batch is padded to its own "
        "longest row, and wakes with a fixed width, or when a batch is split into pieces."
    ),
    read_more="docs/stable/generated/torch.nn.utils.rnn.pad_packed_sequence.html",
)
