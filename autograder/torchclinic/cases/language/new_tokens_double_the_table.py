"""A tie is one parameter in two layers, and replacing a layer undoes it."""

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer
from torchclinic.lessons.gpt import CourseGPT


def check(add_tokens: Answer, trial: Trial) -> None:
    model = CourseGPT(vocabulary=5, context=4, width=6, heads=2, layers=0).to(trial.device)
    model.token_table.weight.data.copy_(trial.randn(5, 6))
    for count in (3, 1):
        old = model.token_table.weight.detach().clone()
        add_tokens(model, count)
        table, head = model.token_table.weight, model.head.weight
        expected = torch.cat([old, old.mean(dim=0).expand(count, -1)])
        trial.expect_shape(table, expected.shape, "The token table")
        trial.expect_shape(head, expected.shape, "The head's weight")
        if table is not head:
            shares_memory = table.data_ptr() == head.data_ptr()
            raise Mistake(
                "tie-broken",
                "The token table and the head are now two parameters.",
                Table(
                    {
                        "equal values": torch.equal(table.cpu(), head.cpu()),
                        "same memory": shares_memory,
                        "same object": False,
                    }
                ),
                ask="How many gradients and optimiser states will these numbers have?",
            )
        if not (isinstance(table, nn.Parameter) and table.requires_grad):
            raise Mistake(
                "table-frozen",
                "The new table cannot be trained.",
                ask="What is its `requires_grad`, and which call decided that?",
            )
        if getattr(model.head, "bias", None) is not None:
            raise Mistake(
                "head-gains-bias",
                "The head now has a bias, which changes every logit.",
                ask="What does a new `nn.Linear` have by default? Had the old head one?",
            )
        if not trial.close(table[: len(old)], old):
            raise Mistake(
                "old-rows-lost",
                "The old tokens have lost what they had learnt.",
                compare(old, table[: len(old)]),
                ask="Whose values does the shared parameter hold in the end?",
            )
        trial.expect_close(table, expected, "The token table")
        trial.expect_shape(
            model(torch.tensor([[len(table) - 1]], device=trial.device)),
            (1, 1, len(table)),
            "The model's output",
        )


CASE = Case(
    title="Two new tokens double my table",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Is `model.head.weight is model.token_table.weight` true before the call? And after it?",
        "Equal numbers are not a tie, and nor is shared memory. Count the `Parameter` "
        "objects that you make.",
    ),
    why=(
        "Autograd and optimisers know a parameter by its identity. Two of them get a gradient "
        "each, and a state each in the optimiser, even if they share memory. Whatever replaces "
        "one side of a tie must hand the very same object to the other. Make the optimiser "
        "afterwards, since an older one holds the old table."
    ),
    read_more="docs/stable/generated/torch.nn.parameter.Parameter.html",
    teaches=("tie-broken",),
)
