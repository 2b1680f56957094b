"""In `einsum`, two axes run together only if they have the same letter."""

import torch
import torch.nn.functional as F

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.builds import by_hand
from torchclinic.checking.calling import Answer, call


def check(attention: Answer, trial: Trial) -> None:
    for batch, asking, time, heads, share in [(2, 5, 5, 3, 4), (1, 2, 7, 4, 3)]:
        queries, keys, values = (trial.randn(batch, n, heads, share) for n in (asking, time, time))
        with by_hand({"F.scaled_dot_product_attention": F.scaled_dot_product_attention}):
            yours, log = call(attention, queries=queries, keys=keys, values=values)
        trial.expect_shape(yours, queries.shape)
        scores = queries.transpose(1, 2) @ keys.permute(0, 2, 3, 1) / share**0.5
        expected, over_queries = (
            torch.einsum("bhqk,bkhs->bqhs", scores.softmax(dim), values) for dim in (3, 2)
        )
        if trial.close(yours, values.sum(dim=1, keepdim=True).expand_as(yours)):
            raise Mistake(
                "axes-summed-apart",
                "Every query gets the plain sum of all the values, whatever its weights.",
                compare(expected[0, :, 0], yours[0, :, 0]),
                ask=(
                    "Which letters of this product are summed over? Which of them stand for the "
                    "same axis?"
                ),
                at=log.origin(yours),
            )
        if trial.close(yours, values):
            raise Mistake(
                "values-unmixed",
                "Every query gets the value of its own place, whatever its weights.",
                compare(expected[0, :, 0], yours[0, :, 0]),
                ask="Does a value belong to a query, or to a key?",
            )
        if trial.close(yours, over_queries):
            raise Mistake(
                "softmax-over-wrong-dimension",
                "The weights sum to 1 over the queries, and should over the keys.",
                compare(expected[0, :, 0], yours[0, :, 0]),
                ask="Where does the keys' letter stand in the scores?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="Every position gets the same output",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "Write the second product as loops, one for each letter. How many loops are there?",
        "The weight of key 3 should meet the value of key 3, and no other.",
    ),
    why=(
        "`einsum` sums over every letter that the result lacks, and pairs two axes only when "
        "they share one. With a letter each, the weights were summed to 1 and the values were "
        "summed on their own. The shapes are right, so nothing complains. Name an axis for what "
        "it runs over, and not for the tensor that has it."
    ),
    read_more="docs/stable/generated/torch.einsum.html",
    teaches=("reduced-over-wrong-axis",),
)
