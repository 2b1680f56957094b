"""Both low-rank factors start at zero."""

from torch import nn

from torchclinic.cases.finetuning._factors import expect_good_start
from torchclinic.checking import Case, Mistake, Trial
from torchclinic.checking.calling import Answer


def check(new_factors: Answer, trial: Trial) -> None:
    for inputs, outputs, rank in [(12, 9, 3), (5, 7, 1)]:
        layer = nn.Linear(inputs, outputs).to(trial.device)
        a, b = trial.expect_tuple(new_factors(layer, rank), "a", "b")
        trial.expect_shape(a, (rank, inputs), "`a`")
        trial.expect_shape(b, (outputs, rank), "`b`")
        if not all(each.requires_grad and each.is_leaf for each in (a, b)):
            raise Mistake(
                "weights-get-no-gradient",
                "One of the factors is not a tensor that an optimiser can train.",
                ask="Is each a parameter, or something that was computed from one?",
            )
        expect_good_start(a, b)


CASE = Case(
    title="The adapter trains, and the loss never moves",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Print both gradients after one backward pass. They are not `None`.",
        "A product is zero as soon as one factor is. What does that one's gradient depend on?",
    ),
    why=(
        "The gradient of each factor is a multiple of the other, so two zeros hold each other "
        "there for good. With `a` random and `b` zero the model starts unchanged, `b` moves in "
        "the first step, and `a` follows in the second."
    ),
    read_more="docs/stable/nn.init.html",
    teaches=("both-factors-zero",),
)
