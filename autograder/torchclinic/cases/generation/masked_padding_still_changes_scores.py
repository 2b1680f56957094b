"""Padding on the left must be hidden, and must not be counted either."""

import torch
from torch.nn.utils.rnn import pad_sequence

from torchclinic.cases.generation._watched import SLACK, VOCABULARY, WatchedGPT, make_prompts
from torchclinic.checking import Case, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.calling import Answer, call


def check(padded_logits: Answer, trial: Trial) -> None:
    model = WatchedGPT(trial)
    for lengths, padding in [((3, 6, 1, 4), 0), ((2, 5, 4), 7)]:
        prompts = make_prompts(trial, *lengths)
        tokens = pad_sequence(prompts, True, padding, "left")
        real = pad_sequence([prompt >= 0 for prompt in prompts], True, padding_side="left")
        model.calls.clear()
        outside = Mistake(
            "position-out-of-range",
            "A position is not in the model's table.",
            ask=(
                "Which positions does the padding get? Its output is unused, but it is still "
                "looked up."
            ),
        )
        with on_error("index out of range in self", outside):
            yours, _ = call(padded_logits, model=model, tokens=tokens, real=real)
        trial.expect_shape(yours, (*tokens.shape, VOCABULARY))
        given = model.only_call().positions
        expected = torch.cat([model.alone(prompt) for prompt in prompts])
        if trial.close(yours[real], expected, slack=SLACK):
            continue
        counted = real.cumsum(dim=1) - 1
        if given.shape == real.shape and not torch.equal(given[real], counted[real]):
            evidence = (
                "These are the positions, with -1 at the padding.",
                compare(counted, given.masked_fill(~real, -1)),
            )
            if (given[:, -1] == max(lengths) - 1).all():
                raise Mistake(
                    "positions-count-padding",
                    "The model is told that a short prompt starts late.",
                    *evidence,
                    ask="Which position does a prompt's first token have when it is alone?",
                )
            raise Mistake(
                "positions-wrong",
                "The real tokens are not numbered 0, 1, 2 and so on.",
                *evidence,
                ask="What do you count, and does the count include the token itself?",
            )
        is_right = [
            trial.close(row[-len(prompt) :], model.alone(prompt), slack=SLACK)
            for row, prompt in zip(yours, prompts, strict=True)
        ]
        if is_right[1]:
            raise Mistake(
                "padding-leaks",
                "The positions are right, and still only the row without padding is as it "
                "is alone.",
                Table({"length of the prompt": list(lengths), "as it is alone": is_right}),
                ask="Is the padding still hidden from every query?",
            )
        trial.expect_close(
            yours[real], expected, "The table of the real tokens' logits", slack=SLACK
        )


CASE = Case(
    title="Masked padding still changes the scores",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "The mask is right. What else does the model know about a token, besides which "
        "token it is?",
        "A running total of `real` counts the real tokens. Mind where it starts, and what "
        "the padding gets.",
    ),
    why=(
        "A mask hides what the padding says, but not the room that it takes. A model with a "
        "table of positions then sees a text that begins at position 20, with nothing before "
        "it, which it never met in training. Number the real tokens from 0. The padding may "
        "have any position that the table holds."
    ),
    read_more="docs/stable/generated/torch.cumsum.html",
    teaches=("positions-count-padding", "padding-leaks"),
)
