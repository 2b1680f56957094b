"""Top-p keeps the token that reaches the threshold."""

import torch

from torchclinic.cases.generation._sampling import nucleus
from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call

# In 64ths, so that every sum is exact.
ROWS = torch.tensor([[32, 16, 9, 5, 2], [61, 2, 1, 0, 0], [20, 15, 12, 10, 7]]) / 64


def check(keep_top_p: Answer, trial: Trial) -> None:
    rows = ROWS.to(trial.device)
    chances = torch.stack([row[1 + trial.randperm(4)] for row in rows])
    chances = torch.cat([chances, rows[:, :1]], dim=1)
    for p in (0.6, 0.9, 0.75, 0.01, 1.0):
        yours, _ = call(keep_top_p, chances=chances, p=p)
        expected = nucleus(chances, p)
        trial.expect_shape(yours, expected.shape)
        if trial.close(yours, expected):
            continue
        evidence = (f"`p` is {p}.", compare(expected, yours, chances=chances))
        if trial.close(yours.sort().values, expected.sort().values):
            raise Mistake(
                "rank-taken-for-token",
                "The right chances are kept, but under other tokens.",
                *evidence,
                ask="What undoes a sort?",
            )
        if trial.close(yours, chances * (expected > 0)):
            raise Mistake(
                "not-renormalised",
                "The right tokens are kept, but their chances do not add up to 1.",
                *evidence,
                ask="What becomes of the share of those that are dropped?",
            )
        kept = yours > 0
        if not (kept & (expected == 0)).any() and ((chances * kept).sum(dim=1) < p).any():
            raise Mistake(
                "top-p-falls-short",
                "The tokens that you keep add up to less than `p`.",
                *evidence,
                ask=(
                    "What happens to the token that takes the total past `p`? And if it is the "
                    "first?"
                ),
            )
        if (kept >= (expected > 0)).all() and (kept & (expected == 0)).any():
            raise Mistake(
                "top-p-keeps-too-many",
                "You keep a token although the likelier ones have reached `p` without it.",
                *evidence,
                ask="What do those before it add up to? Does exactly `p` count as reaching it?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="Sampling crashes when the model is sure",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "The best token has 0.95, and `p` is 0.9. Which entries of the running total are "
        "within `p`?",
        "A token is needed as long as the ones before it have not reached `p`. What is "
        "their total?",
    ),
    why=(
        "A running total includes the token itself, so comparing it with `p` drops the very "
        "token that gets there. Usually that only narrows the choice, unseen. When the first "
        "token passes `p` alone, nothing is left, and 0 / 0 is NaN. The total before a token is "
        "0 for the first, which is therefore always kept."
    ),
    read_more="docs/stable/generated/torch.cumsum.html",
    teaches=("top-p-falls-short",),
)
