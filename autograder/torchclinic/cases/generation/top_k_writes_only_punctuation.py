"""An index into the top k is a rank, and not a token."""

import torch

from torchclinic.cases.generation._sampling import Draws, shuffled_logits
from torchclinic.checking import Case, Mistake, Trial, on_error
from torchclinic.checking.calling import Answer, call


def check(sample_top_k: Answer, trial: Trial) -> None:
    logits, repeats = shuffled_logits(2, trial) - 1, 3000
    for k in (3, 1, 5, 8):
        too_many = Mistake(
            "k-beyond-vocabulary",
            f"Your code fails when `k` is {k} and there are only 5 tokens.",
            ask="How many tokens can be kept at most?",
        )
        with on_error("k out of range", too_many):
            yours, log = call(sample_top_k, logits=logits.repeat(repeats, 1), k=k)
        trial.expect_shape(yours, (2 * repeats,))
        trial.expect_dtype(yours, torch.int64)
        draws = Draws(yours.view(repeats, 2), 5)
        ranks = logits.argsort(dim=1, descending=True).argsort(dim=1)
        expected = logits.masked_fill(ranks >= k, -torch.inf).softmax(dim=1)
        evidence = (f"`k` is {k}.", draws.beside(expected))
        if draws.follow(expected.sort(descending=True).values):
            raise Mistake(
                "rank-taken-for-token",
                "You return 0 for the likeliest token, 1 for the next, and so on.",
                *evidence,
                ask="What does an index into the top values mean? What else does `topk` return?",
                at=log.origin(yours),
            )
        if draws.shares[expected == 0].any():
            raise Mistake(
                "tail-is-drawn",
                "Tokens outside their row's top `k` are drawn.",
                *evidence,
                ask="What logit gives a probability of 0? Does each row use its own top `k`?",
            )
        if not draws.shares[expected > 0].all():
            raise Mistake(
                "top-k-falls-short",
                "One of a row's top `k` tokens is never drawn.",
                *evidence,
                ask="How many tokens does each row keep? Do you draw among them all?",
            )
        draws.expect(expected, f"`k` is {k}.")


CASE = Case(
    title="Top-k writes only punctuation",
    difficulty=1,
    minutes=4,
    check=check,
    hints=(
        "Which tokens can your function ever return, with `k=3`?",
        "`topk` returns two tensors, and the code uses one. `gather` looks up one entry in "
        "each row.",
    ),
    why=(
        "`multinomial` returns an index into what you gave it. After `topk` or `sort`, that is "
        "a rank, and a valid token too, so nothing fails. Either map it back through the "
        "indices, or keep the logits in place and set the others to minus infinity."
    ),
    read_more="docs/stable/generated/torch.topk.html",
    teaches=("rank-taken-for-token",),
)
