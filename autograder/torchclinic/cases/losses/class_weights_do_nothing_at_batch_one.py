"""A weighted mean divides by its batch's weights, so small batches cancel them."""

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.cases.losses._shared import expect_value
from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, expect_unchanged
from torchclinic.probes.tensors import flat, gradients

CANCEL = Mistake(
    "class-weights-cancel",
    "With batches of one, your gradient is the one that no class weights would give.",
    ask="In the lesson, why did ten times the weight for every class leave the mean as it was?",
)
BY_SAMPLES = Mistake(
    "divided-by-samples",
    "The weights count now, but the total is divided by the number of samples.",
    ask="In the lesson, divide each sum by its mean. Is that always 4?",
)
BY_CLASSES = Mistake(
    "divided-by-class-weights",
    "The total is divided by a sum in which each class's weight appears once.",
    ask="In the lesson, divide each sum by its mean. How often does each weight count there?",
)
LAST_ONLY = Mistake(
    "earlier-batches-lost",
    "Only the last batch's gradient is left in the model.",
    ask="Does anything clear `.grad` between the batches, or skip their backward passes?",
)
SUMMED = Mistake(
    "loss-summed",
    "The weighted costs are added up, and never divided.",
    ask="What would one large batch divide them by?",
)


def check(accumulate: Answer, trial: Trial) -> None:
    labels = torch.tensor([0, 1, 0, 2, 0, 0, 1], device=trial.device)
    for sizes, weights in [
        ([1] * 7, [1.0, 50.0, 4.0]),
        ([3, 1, 2, 1], [0.2, 0.05, 0.1]),
        ([4, 2, 1], [0.0, 3.0, 1.0]),
    ]:
        expect_gradients(accumulate, labels, sizes, weights, trial)


def expect_gradients(
    accumulate: Answer, labels: torch.Tensor, sizes: list[int], weights: list[float], trial: Trial
) -> None:
    x, weight = trial.randn(len(labels), 1), torch.tensor(weights, device=trial.device)
    model = nn.Linear(1, 3).to(trial.device)
    costs = F.cross_entropy(model(x), labels, reduction="none")
    weighted = costs * weight[labels]
    total = weighted.sum()

    def gradient(loss: torch.Tensor) -> torch.Tensor:
        return flat(gradients(loss, *model.parameters()))

    expected = gradient(total / weight[labels].sum())
    suspects = {
        CANCEL: gradient(costs.mean()),
        BY_SAMPLES: gradient(total / len(labels)),
        SUMMED: gradient(total),
        BY_CLASSES: gradient(total / weight.sum()),
        LAST_ONLY: gradient(weighted[-sizes[-1] :].sum() / weight[labels].sum()),
    }
    seen: list[int] = []
    waiting: list[int] = []  # at each backward pass, how many graphs were made from its own on

    def note(_: nn.Module, inputs: object, output: torch.Tensor) -> None:
        earlier = len(seen)
        seen.append(len(output))
        if output.requires_grad:
            output.register_hook(lambda _: waiting.append(len(seen) - earlier))

    model.register_forward_hook(note)
    batches = list(zip(x.split(sizes), labels.clone().split(sizes), strict=True))
    accumulate(model, batches, handed := weight.clone())
    expect_unchanged("weight", weight, handed)
    if max(seen, default=0) > max(sizes):
        raise Mistake(
            "batches-joined",
            "The model is given more samples at once than any batch holds.",
            Table({"sizes of the batches": sizes, "the model saw": seen}),
            ask="What must you know about all the batches, and does that take the model?",
        )
    if max(waiting, default=0) > 1:
        raise Mistake(
            "graphs-kept",
            "Several batches go through the model before the first of them has its backward pass.",
            Table({"batches in memory at once": max(waiting), "allowed": 1}),
            ask="When are a batch's activations freed? What must you know before that?",
        )
    grads = [p.grad.flatten() for p in model.parameters() if p.grad is not None]
    if not grads:
        ask = "Which call fills `.grad`, and does anything clear it afterwards?"
        raise Mistake("no-gradient", "The model is left without a gradient.", ask=ask)
    given = f"The batches have sizes {sizes}, and the classes weigh {weights}. The gradient:"
    expect_value(torch.cat(grads), expected, suspects, trial, given, what="Your gradient")


CASE = Case(
    title="Class weights change nothing",
    difficulty=3,
    minutes=10,
    check=check,
    hints=(
        "In the lesson's table, divide each sum by its mean. Where do those numbers come from?",
        "A weighted mean of one sample is weight × cost / weight. What would one large batch "
        "divide by?",
        "That divisor needs only the labels, so you can know it before the first forward pass.",
    ),
    why=(
        "With `weight`, the mean divides by the sum of the targets' weights, so a weight counts "
        "only against the others in its batch. Whenever you cut a batch into pieces, add up the "
        "numerators and the divisors separately."
    ),
    read_more="docs/stable/generated/torch.nn.CrossEntropyLoss.html",
    teaches=("class-weights-cancel",),
)
