"""A count of memory that treats every entry of the state dict as a trainable parameter."""

import math

import torch
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer

# What is special about each model, with the diagnosis and the question if only that is missed.
FEATURES = {
    "a frozen layer": ("frozen-miscounted", "What does training keep for a frozen parameter?"),
    "a tied weight": ("tied-miscounted", "How often do you meet a weight that has two names?"),
    "buffers": (
        "buffers-miscounted",
        "Do you find every buffer? Is it sharded, and is it trained?",
    ),
    "rows that do not divide": ("rows-miscounted", "How does `torch.chunk` cut 13 rows into 4?"),
    "a bfloat16 layer": ("dtype-miscounted", "How many bytes does one of its numbers take?"),
}


def make_model(feature: str, width: int) -> nn.Module:
    with torch.device("meta"):
        words, middle = nn.Embedding(5 * width, width), nn.Linear(width, 2 * width)
        head = nn.Linear(width, 5 * width)
        model = nn.Sequential(words, nn.Sequential(middle, nn.Linear(2 * width, width)), head)
        if feature == "a frozen layer":
            words.requires_grad_(False)
        elif feature == "a tied weight":
            head.weight = words.weight
        elif feature == "buffers":
            middle.register_buffer("table", torch.empty(width, 3), persistent=False)
            model.append(nn.BatchNorm1d(5 * width))
        elif feature == "rows that do not divide":
            model.extend([nn.Linear(5 * width, width + 1), nn.Linear(width + 1, 1)])
        elif feature == "a bfloat16 layer":
            middle.bfloat16()
    return model


def true_bytes(model: nn.Module, ranks: int) -> int:
    shards = [(p.chunk(ranks)[0], p.requires_grad) for p in model.parameters()]
    total = sum(shard.nbytes * (4 if trains else 1) for shard, trains in shards)
    return total + sum(buffer.nbytes for buffer in model.buffers())


def check(bytes_per_rank: Answer, trial: Trial) -> None:
    width = 12 * int(trial.randint(1, 5))
    for feature in ["", *FEATURES]:
        for ranks in (4, 3, 1):
            expected = true_bytes(make_model(feature, width), ranks)
            yours = trial.expect_number(bytes_per_rank(make_model(feature, width), ranks))
            if math.isclose(yours, expected, abs_tol=0.01):
                continue
            evidence = Table(
                {"ranks": ranks, "expected": f"{expected:,}", "yours": f"{yours:,.0f}"}
            )
            if not feature:
                raise Mistake(
                    "plain-model-miscounted",
                    "Your count is wrong for a plain float32 model that trains all its layers.",
                    evidence,
                    ask="Which tensors does training keep for each weight, and who holds them?",
                )
            code, ask = FEATURES[feature]
            headline = f"Your count is right for a plain model, and wrong for one with {feature}."
            raise Mistake(code, headline, evidence, ask=ask)


CASE = Case(
    title="The estimate says it cannot fit, and it does",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Print the example's `state_dict()` keys. Which of those tensors get a gradient?",
        "A state dict lists names, not tensors, and has forgotten which of them train. The "
        "model has two methods that list its tensors by kind, each tensor once.",
    ),
    why=(
        "Only what trains has a gradient and moments, so a frozen weight costs a quarter as much. "
        "`parameters()` gives a tied weight once, and `buffers()` also finds those that are never "
        "saved. The job fits only if the fullest rank does, so the rows are rounded up."
    ),
    read_more="docs/stable/meta.html",
    runs_on="cpu",
)
