"""`is_causal` starts its triangle at the top left, whatever the number of keys."""

import torch
import torch.nn.functional as F

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(attend_newest: Answer, trial: Trial) -> None:
    for new, total in [(1, 5), (3, 7), (4, 4), (1, 1), (2, 3)]:
        queries, keys, values = (trial.randn(2, 3, total, 8) for _ in "qkv")
        # With one-hot values, the output is the table of weights.
        values[0, 0] = torch.eye(total, 8, device=trial.device)
        whole = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        expected = whole[:, :, -new:]
        yours, _ = call(attend_newest, queries=queries[:, :, -new:], keys=keys, values=values)
        trial.expect_shape(yours, expected.shape)
        allowed, seen = (each[0, 0, :, :total] > 0 for each in (expected, yours))
        evidence = (
            "A row is a new query, with a 1 for each key that it sees.",
            compare(allowed.long(), seen.long()),
        )
        if new < total and torch.equal(seen, torch.ones_like(seen).tril()):
            raise Mistake(
                "causal-mask-misaligned",
                "The newest queries are masked as if they were the first of the text.",
                *evidence,
                ask="Which key belongs to the first new query?",
            )
        if (seen & ~allowed).any():
            raise Mistake(
                "future-seen",
                "A new query sees a key that comes after it.",
                *evidence,
                ask="When several tokens are new, which of them may the first one see?",
            )
        if (allowed & ~seen).any():
            raise Mistake(
                "visible-key-hidden",
                "A new query does not see every key up to its own.",
                *evidence,
                ask="Which keys may the very last query see?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="With a cache, the model forgets the prompt",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Draw the mask for five tokens, and keep its last two rows. Then print "
        "`torch.ones(2, 5).tril()`.",
        "The triangle has to end in the bottom right corner. `tril` takes an offset.",
    ),
    why=(
        "`is_causal` lets query 0 see key 0, whichever token that query belongs to. With a "
        "cache the queries are the last rows of the table, so the diagonal moves right by the "
        "number of cached keys. Dropping the mask works only while one token is new. Test a "
        "cache against a full pass, with steps of one token and of several."
    ),
    read_more="docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html",
    teaches=("causal-mask-misaligned",),
)
