"""Perplexity is the exponential of one mean over all the tokens."""

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call


def check(perplexity: Answer, trial: Trial) -> None:
    for count, context in [(12, 4), (13, 6), (14, 6), (3, 8), (5, 1)]:
        # The model looks at one token, so no score depends on where a window starts.
        stream = trial.randperm(16)[:count]
        table = 0.1 * trial.randn(16, 16)
        table[stream[:-1], stream[1:]] = torch.linspace(3, -3, count - 1, device=trial.device)
        model = nn.Embedding.from_pretrained(table)
        losses = F.cross_entropy(model(stream[:-1]), stream[1:], reduction="none")
        shapes: list[torch.Size] = []
        model.register_forward_pre_hook(lambda _, given, seen=shapes: seen.append(given[0].shape))
        result, _ = call(perplexity, model=model, stream=stream, context=context)
        yours, expected = trial.expect_number(result), losses.mean().exp().item()
        if any(len(shape) != 2 or shape[1] > context for shape in shapes):
            raise Mistake(
                "window-does-not-fit",
                "The model gets something other than rows of at most `context` tokens.",
                Table({"context": context, "shapes that it got": shapes}),
                ask="How many tokens go in for a window's targets, and with which dimensions?",
            )
        if trial.close(yours, expected):
            continue
        means = torch.stack([part.mean() for part in losses.split(context)])
        sizes = torch.tensor([len(part) for part in losses.split(context)], device=trial.device)
        evidence = Table(
            {
                "targets in each window": sizes.tolist(),
                "their mean losses": means.tolist(),
                "expected": expected,
                "yours": yours,
            }
        )
        by_size = (means.exp() * sizes).sum() / sizes.sum()
        if trial.close(yours, means.exp().mean()) or trial.close(yours, by_size):
            raise Mistake(
                "perplexities-averaged",
                "You average the windows' perplexities, so the hardest window dominates.",
                evidence,
                ask="Is the mean of exponentials the exponential of the mean?",
            )
        if trial.close(yours, means.mean().exp()):
            raise Mistake(
                "batches-count-equally",
                "The short last window counts as much as a full one.",
                evidence,
                ask="How much does one token weigh in each window?",
            )
        if trial.close(yours, (losses.sum() / count).exp()):
            raise Mistake(
                "first-token-counted",
                "You divide by one token more than you score.",
                evidence,
                ask="Is the first token ever a target?",
            )
        if trial.close(yours, losses.mean()):
            raise Mistake(
                "loss-for-perplexity",
                "You return the right mean loss, and not its perplexity.",
                evidence,
                ask="How does the one follow from the other?",
            )
        raise Mistake(
            "wrong-values",
            "Your perplexity is wrong, and not in a way that this check recognises.",
            evidence,
            ask="Is every token but the first scored exactly once?",
        )


CASE = Case(
    title="Perplexity changes with the window",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Two windows have mean losses of 1 and 5. Work out both their perplexities, and "
        "that of the whole.",
        "Collect something that can be added up across windows, and turn it into a "
        "perplexity once, at the end.",
    ),
    why=(
        "Losses add, and perplexities do not. A mean of perplexities is pulled up by the "
        "hardest windows, and the more so the shorter they are. Add up the tokens' losses, "
        "divide by their number, and take the exponential last."
    ),
    read_more="docs/stable/generated/torch.nn.functional.cross_entropy.html",
    teaches=("batches-count-equally",),
)
