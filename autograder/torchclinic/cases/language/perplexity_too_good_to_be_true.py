"""In fused attention, a mask is true where a query may look."""

import torch
import torch.nn.functional as F

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(local_attention: Answer, trial: Trial) -> None:
    for time, window in [(6, 3), (4, 1), (5, 9), (1, 2)]:
        queries, keys, values = (trial.randn(2, 3, time, 8) for _ in "qkv")
        # With one-hot values, the output is the table of weights.
        values[0, 0] = torch.eye(time, 8, device=trial.device)
        yours, _ = call(local_attention, queries=queries, keys=keys, values=values, window=window)
        trial.expect_shape(yours, values.shape)
        steps = torch.arange(time, device=trial.device)
        age = steps[:, None] - steps
        allowed = (age >= 0) & (age < window)
        seen = yours[0, 0, :, :time] > 0
        evidence = (
            f"The window is {window}. A row is a query, with a 1 for each key that it sees.",
            compare(allowed.long(), seen.long()),
        )
        if torch.equal(seen, ~allowed):
            raise Mistake(
                "mask-inverted",
                "Each query sees exactly the keys that it should not, the later ones among them.",
                *evidence,
                ask="What does `True` mean in this function's mask? Its docs say.",
            )
        if seen[age < 0].any():
            raise Mistake(
                "future-seen",
                "A query sees keys that come after it.",
                *evidence,
                ask=(
                    "Print your mask, and its dtype. What does the function do with a mask of "
                    "that type?"
                ),
            )
        if not torch.equal(seen, allowed):
            raise Mistake(
                "window-has-wrong-size",
                "The future is hidden, but a query does not see exactly its window.",
                *evidence,
                ask="How many keys should a late query see, counting its own?",
            )
        trial.expect_close(yours, F.scaled_dot_product_attention(queries, keys, values, allowed))


CASE = Case(
    title="My perplexity is too good to be true",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "The example changes only the last token. Which outputs may change with it?",
        "The mask was written for `masked_fill`. Does the fused function read it the same way?",
    ),
    why=(
        "`masked_fill` and `nn.MultiheadAttention` take `True` as hide, and "
        "`F.scaled_dot_product_attention` takes it as look. A model that sees the next token "
        "learns to copy it, so this fault makes every score better. Test any causal model by "
        "changing its last token."
    ),
    read_more="docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html",
    teaches=("mask-inverted", "future-seen"),
)
