"""The last column of the outputs comes after the padding."""

from torchclinic.cases.sequences import _padded
from torchclinic.checking import Case, Mistake, Trial
from torchclinic.checking.calling import Answer


def check(summarise: Answer, trial: Trial) -> None:
    for layers, lengths in zip((2, 1, 3), _padded.LENGTHS, strict=True):
        lstm = _padded.make_lstm(trial, layers)
        x = trial.randn(len(lengths), _padded.TIME, _padded.FEATURES)
        yours = _padded.run_padded(summarise, lstm, x, lengths)
        trial.expect_shape(yours, (len(lengths), _padded.HIDDEN))
        _padded.expect_padding_unread(summarise, lstm, x, lengths, trial)
        if empty := [n for n, row in zip(lengths, yours, strict=True) if not row.any()]:
            raise Mistake(
                "padding-returned",
                f"You return only zeros for the rows of length {empty}.",
                f"The lengths are {lengths}, in a tensor of {_padded.TIME} steps.",
                ask="What does the column that you pick hold, in a row that ended before it?",
            )
        _padded.expect_top_hidden(yours, _padded.rows_alone(lstm, x, lengths), 1, trial)
        _padded.expect_trainable(yours, next(lstm.parameters()), "the LSTM")


CASE = Case(
    title="Short phrases score worst",
    difficulty=1,
    minutes=6,
    check=check,
    hints=(
        "Setting the padding to zero does not stop the layer. What does a step on zeros do?",
        "The output that you want is in the tensor, in another column for each row.",
    ),
    why=(
        "A recurrent layer takes a step on padding like any other: its biases and its own state "
        "keep it moving, even on zeros. One that reads forwards has not met the padding at a "
        "row's last real step, so pick that step. Packing, which comes next, works too."
    ),
    read_more="docs/stable/generated/torch.nn.LSTM.html",
    teaches=("padding-leaks", "bottom-layer-read"),
)
