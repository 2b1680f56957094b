"""When the end token doubles as padding, its value cannot tell the two apart."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(pad_texts: Answer, trial: Trial) -> None:
    for lengths, end, inside in [
        ((2, 4, 1), 0, False),
        ((3, 0, 5), 17, False),
        ((4, 3), 12, True),
        ((2,), 0, False),
    ]:
        texts = [trial.randint(1, 10, length) for length in lengths]
        if inside:
            texts[0][1] = texts[1][-1] = end
        rows, width = [[*text.tolist(), end] for text in texts], max(lengths) + 1
        expected_tokens, expected = (
            torch.tensor([row + [fill] * (width - len(row)) for row in rows], device=trial.device)
            for fill in (end, -100)
        )
        result, _ = call(pad_texts, texts=texts, end=end)
        tokens, labels = trial.expect_tuple(result, "tokens", "labels")
        trial.expect_dtype(tokens, torch.int64, "`tokens`")
        trial.expect_dtype(labels, torch.int64, "`labels`")
        if (tokens == -100).any():
            raise Mistake(
                "ignored-label-as-token",
                "`tokens` holds -100, which no model can look up.",
                compare(expected_tokens, tokens),
                ask="Which of the two goes into the model? Are they one and the same tensor?",
            )
        trial.expect_close(tokens, expected_tokens, "`tokens`")
        trial.expect_shape(labels, expected.shape, "`labels`")
        evidence = (f"The end token is {end}.", compare(expected, labels, tokens=tokens))
        if (labels[expected == end] == -100).any():
            raise Mistake(
                "end-token-ignored",
                "An end token that belongs to a text is ignored along with the padding.",
                *evidence,
                ask="What tells a real end token from padding, if its value does not?",
            )
        if (labels[expected == -100] != -100).any():
            raise Mistake(
                "padding-counts-in-loss",
                "Some of the padding has a label, so the loss counts it.",
                *evidence,
                ask="How many labels should each row keep?",
            )
        trial.expect_close(labels, expected, "`labels`")


CASE = Case(
    title="My model never learns to stop",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Look at the example's labels. At which position is the model ever asked for the "
        "end token?",
        "You know how long each text is before you pad it. Afterwards, the values cannot tell you.",
    ),
    why=(
        "GPT-2 has no padding token, so people pad with its end token. Masking by value then "
        "erases the one label that teaches it to stop, and the loss gives no sign. Padding is a "
        "matter of position: mark it while you still know the lengths."
    ),
    read_more="docs/stable/generated/torch.nn.utils.rnn.pad_sequence.html",
    teaches=("end-token-ignored", "padding-counts-in-loss"),
)
