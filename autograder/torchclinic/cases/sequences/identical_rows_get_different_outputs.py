"""A learned first state is reshaped into the layout of a state, and so scrambled."""

from torch import nn

from torchclinic.cases.sequences._padded import expect_trainable
from torchclinic.checking import Case, Mistake, Trial, compare, on_error
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import leaf


def check(run_from: Answer, trial: Trial) -> None:
    for layers, batch in [(2, 3), (3, 4), (2, 1), (1, 3)]:
        gru = nn.GRU(6, 5, layers, batch_first=True).to(trial.device)
        start, x = leaf(trial.randn(layers, 5)), trial.randn(batch, 7, 6)
        expected = gru(x, start[:, None].repeat(1, batch, 1))[0]
        refused = Mistake(
            "state-has-wrong-shape",
            "The layer refuses the shape of your first state.",
            f"There are {layers} layers, {batch} rows and 5 hidden units.",
            ask="What is the shape of the state that this layer returns?",
        )
        with on_error("Expected hidden size|hx should also be", refused):
            yours, log = call(run_from, gru=gru, start=start, x=x)
        trial.expect_shape(yours, expected.shape)
        scrambled = gru(x, start.repeat(batch, 1).view(layers, batch, 5))[0]
        if not trial.close(yours, expected) and trial.close(yours, scrambled):
            raise Mistake(
                "reshape-for-permute",
                "Some rows start with one layer's vector in another layer.",
                "These are the outputs at the first step.",
                compare(expected[:, 0], yours[:, 0]),
                ask="Print the state for a `start` whose rows are all 0 and all 1. Where is each?",
                at=log.first_named("view", "reshape"),
            )
        if trial.close(yours, gru(x)[0]):
            raise Mistake(
                "start-ignored",
                "The layer starts from zeros, and not from `start`.",
                ask="What is a recurrent layer's second argument?",
            )
        shared = [gru(x, row.repeat(layers, batch, 1))[0] for row in start]
        if layers > 1 and any(trial.close(yours, outputs) for outputs in shared):
            raise Mistake(
                "layers-share-a-start",
                f"All {layers} layers begin with the same row of `start`.",
                ask="Along which axis of the state should the values differ?",
            )
        trial.expect_close(yours, expected)
        expect_trainable(yours, start, "`start`")


CASE = Case(
    title="Identical rows get different outputs",
    difficulty=1,
    minutes=6,
    check=check,
    hints=(
        "Try `start = torch.tensor([[0.0], [1.0]])` and three rows, and print the state.",
        "`view` never moves a number. Make the batch axis where it belongs, then repeat along it.",
    ),
    why=(
        "`batch_first` changes inputs and outputs only: a state is always (layers, batch, "
        "hidden). A `view` gave that shape to numbers that lay row by row, which silenced the "
        "error and dealt the layers' vectors out in turn. With one layer, or one row, both "
        "orders are the same, so a small test hides it."
    ),
    read_more="docs/stable/generated/torch.nn.GRU.html",
    teaches=("reshape-for-permute",),
)
