"""Teacher forcing feeds a step its own target."""

from typing import Any

import torch

from torchclinic.cases.sequences._padded import expect_trainable
from torchclinic.checking import Case, Grids, Mistake, Trial
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.tensors import leaf

BATCH, TIME, TOKENS = 4, 6, 9


def check(decode: Answer, trial: Trial) -> None:
    table = leaf(trial.randn(TOKENS, TOKENS))
    fed: list[torch.Tensor] = []
    is_fresh: list[bool] = []

    def step(token: torch.Tensor, state: Any) -> tuple[torch.Tensor, torch.Tensor]:
        fed.append(token.clone())
        is_fresh.append(state is None)
        state = table[token] + (0 if state is None else state.roll(1, dims=1) / 2)
        return state, state

    for share in (1.0, 0.5, 0.0):
        first = trial.randint(0, 2, BATCH)
        targets = 2 + trial.randint(1, 7, BATCH, TIME).cumsum(dim=1) % 7  # no two alike in a row
        forced = trial.randperm(BATCH * TIME).view(BATCH, TIME) < share * BATCH * TIME
        token, state, steps = first, None, []
        for t in range(TIME):
            logits, state = step(token, state)
            steps.append(logits)
            token = torch.where(forced[:, t], targets[:, t], logits.argmax(dim=1))
        expected, due = torch.stack(steps, dim=1), torch.stack(fed[-TIME:], dim=1)
        fed.clear()
        is_fresh.clear()
        yours, _ = call(decode, step=step, first=first, targets=targets, forced=forced)
        trial.expect_shape(yours, expected.shape)
        if not trial.close(yours, expected) and [each.shape for each in fed] == [(BATCH,)] * TIME:
            given = torch.stack(fed, dim=1)
            tokens = Grids({"targets": targets, "should be fed": due, "you fed": given})
            if torch.equal(given, targets):
                raise Mistake(
                    "target-in-input",
                    "Each step is fed the token that it is supposed to predict.",
                    tokens,
                    ask="Which tokens exist at step `t` when there are no targets?",
                )
            if not torch.equal(given[:, 0], first):
                raise Mistake(
                    "first-ignored",
                    "Step 0 is not fed the tokens `first`.",
                    tokens,
                    ask="Step 0 has no step before it. What does an index of `t - 1` pick there?",
                )
            if all(is_fresh):
                raise Mistake(
                    "state-not-carried",
                    "Every step is given `None` as its state.",
                    ask="What becomes of the second thing that `step` returns?",
                )
            if not torch.equal(given, due):
                raise Mistake(
                    "fed-wrong-token",
                    "Some steps are fed another token than the story says.",
                    Grids({"forced": forced}),
                    tokens,
                    ask="Find the first that differs. Which entry of `forced` decides it?",
                )
        trial.expect_close(yours, expected)
        expect_trainable(yours, table, "the decoder")


CASE = Case(
    title="The decoder is perfect, but only in training",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "With `forced` all true, write down the input and the target of step 0.",
        "A teacher corrects a guess after it has been made.",
    ),
    why=(
        "Teacher forcing replaces the previous guess with the previous target. One step too "
        "early, it hands over the answer, and copying is all that the model learns. A loss that "
        "falls to nothing at once is a reason to look for a leak."
    ),
    read_more="tutorials/intermediate/seq2seq_translation_tutorial.html",
    teaches=("target-in-input",),
)
