"""The targets are shifted in one place, and this loss does it itself."""

import torch

from torchclinic.checking import Case, Grids, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(make_batch: Answer, trial: Trial) -> None:
    stream = trial.randperm(40)
    for starts, length in [([3, 20, 11], 5), ([7], 2), ([0, 34], 6)]:
        result, _ = call(make_batch, stream=stream, starts=starts, length=length)
        tokens, labels = trial.expect_tuple(result, "tokens", "labels")
        expected = torch.stack([stream[start : start + length] for start in starts])
        trial.expect_shape(tokens, expected.shape, "`tokens`")
        if trial.close(tokens[:, :-1], expected[:, 1:]):
            raise Mistake(
                "rows-start-late",
                "Each row of `tokens` begins one place after its start.",
                compare(expected, tokens),
                ask="Were the tokens wrong before, or only what they are asked for?",
            )
        trial.expect_close(tokens, expected, "`tokens`")
        trial.expect_shape(labels, expected.shape, "`labels`")
        trial.expect_dtype(labels, torch.int64, "`labels`")
        asked = labels[:, 1:]
        shown = Grids({"each position reads": tokens[:, :-1], "and is asked for": asked})
        if length > 2 and trial.close(asked[:, :-1], expected[:, 2:]):
            raise Mistake(
                "targets-shifted-twice",
                "With the library's loss, each position is asked for the token after next.",
                shown,
                ask="Which label does that loss hold against the logits at position 0?",
            )
        if trial.close(asked, expected[:, :-1]):
            raise Mistake(
                "target-in-input",
                "With the library's loss, each position is asked for the token that it reads.",
                shown,
                ask="Which way do you move the labels, and which way does the loss?",
            )
        if not trial.close(asked, expected[:, 1:]):
            raise Mistake(
                "wrong-values",
                "The labels that the loss scores are not the next tokens.",
                compare(expected[:, 1:], asked),
                ask=(
                    "Write out `labels[:, 1:]` under `tokens[:, :-1]`. Does each follow the one "
                    "above?"
                ),
            )


CASE = Case(
    title="My model skips every other character",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Take the text `abcde`. Which label meets the logits of `a` in the library's loss?",
        "Count the shifts between the stream and the cross-entropy. There should be one.",
    ),
    why=(
        "There are two conventions. Either the data is shifted and the loss is plain, or the "
        "labels line up with the tokens and the loss shifts them, as in Hugging Face's causal "
        "models. Mixing them shifts twice or never, and the loss falls all the same. Print one "
        "input beside the target that it is scored on."
    ),
    read_more="docs/stable/generated/torch.nn.functional.cross_entropy.html",
    teaches=("targets-shifted-twice", "target-in-input"),
)
