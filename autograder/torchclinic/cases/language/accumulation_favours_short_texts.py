"""A mean over tokens has one divisor: the count of the whole batch."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.probes.tensors import gradients

CLASSES = 7


def piece(lengths: list[int], trial: Trial) -> tuple[torch.Tensor, torch.Tensor]:
    tokens, targets = (trial.randint(0, CLASSES, len(lengths), max(lengths) + 2) for _ in "xy")
    for row, length in zip(targets, lengths, strict=True):
        row[length:] = -100
    return tokens, targets


def check(accumulate: Answer, trial: Trial) -> None:
    for lengths in ([[1, 2], [9, 6], [3, 3]], [[4], [0, 0], [2, 7, 1]], [[3]]):
        pieces = [piece(each, trial) for each in lengths]
        counts = [sum(each) for each in lengths]
        model = nn.Embedding.from_pretrained(trial.randn(CLASSES, CLASSES), freeze=False)
        sums = [F.cross_entropy(model(x).mT, y, reduction="sum") for x, y in pieces]
        parts = [gradients(each, model.weight)[0] for each in sums]
        expected = torch.stack(parts).sum(0) / sum(counts)
        loss = torch.stack(sums).sum().item() / sum(counts)
        events: list[str] = []
        model.register_forward_hook(lambda *_, seen=events: seen.append("forward"))
        model.weight.register_hook(lambda _, seen=events: seen.append("backward"))
        yours = trial.expect_number(accumulate(model, copy.deepcopy(pieces)))
        gradient = model.weight.grad
        graphs_pile_up = "forward forward" in " ".join(events)
        lacks_passes = events.count("backward") < sum(map(bool, counts))
        if gradient is None or (graphs_pile_up and lacks_passes):
            raise Mistake(
                "pieces-not-freed",
                "The pieces do not each get a backward pass of their own.",
                Table({"your passes": ", ".join(events)}),
                ask="What frees a piece's graph before the next is made?",
            )
        rows = {"targets in each piece": counts, "expected loss": loss, "your loss": yours}
        equally = [
            part / max(count, 1) / len(parts) for part, count in zip(parts, counts, strict=True)
        ]
        is_wrong = not trial.close(gradient, expected)
        if is_wrong and trial.close(gradient, torch.stack(equally).sum(0)):
            raise Mistake(
                "batches-count-equally",
                "Each piece has the same weight, however few targets it holds.",
                Table(rows),
                ask="By what is one token's loss divided, in a short piece and in a long one?",
            )
        if torch.tensor(yours).isnan() or gradient.isnan().any():
            raise Mistake(
                "empty-piece-gives-nan",
                "A piece with no targets turns your result into NaN.",
                Table(rows),
                ask="What is the mean of no losses? Does multiplying it by 0 help?",
            )
        factor = (gradient.norm() / expected.norm()).item()
        if is_wrong and factor and trial.close(gradient / factor, expected):
            raise Mistake(
                "wrong-divisor",
                "The gradient points the right way, but has the wrong size.",
                Table({**rows, "its sum is divided by": sum(counts) / factor}),
                ask="How many targets count? Is the gradient divided by that, as well as the loss?",
            )
        trial.expect_close(gradient, expected, "The gradient")
        trial.expect_close(torch.tensor(yours), torch.tensor(loss), "The loss")


CASE = Case(
    title="Accumulation favours short texts",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "One piece has 2 targets and another has 10. What share of the gradient does each "
        "token get?",
        "The right divisor is the same for every piece, and you can count it before the "
        "first pass.",
    ),
    why=(
        "Pieces with equally many rows seldom have equally many tokens. One large batch divides "
        "every token's loss by the same total, so the pieces must too. Summing also copes with "
        "a piece that has no targets, whose mean is 0 / 0. The same holds for the ranks of a "
        "distributed run."
    ),
    read_more="docs/stable/generated/torch.nn.functional.cross_entropy.html",
    teaches=("batches-count-equally",),
)
