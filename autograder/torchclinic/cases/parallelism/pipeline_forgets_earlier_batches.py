"""A schedule's `scale_grads` divides all that is in `.grad`, at every step."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.probes.ranks import rank_device
from torchclinic.probes.tensors import flat, gradients, held_gradient

SAMPLES = 12
SCENES = [(3, 4), (1, 3)]  # batches, and micro-batches in each


def run_stage(accumulate: Answer, model: Any, batches: list[Any], count: int) -> tuple[Any, int]:
    """This stage's gradient, and the most samples that it was given at once."""
    from torch.distributed.pipelining import PipelineStage

    part, sizes = model[dist.get_rank()].to(rank_device()), [0]
    part.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    batches = [(x.to(rank_device()), target.to(rank_device())) for x, target in batches]
    accumulate(PipelineStage(part, dist.get_rank(), 2, rank_device()), batches, count)
    return held_gradient(part.parameters()).cpu(), max(sizes)


def check(accumulate: Answer, trial: Trial) -> None:
    for length, count in SCENES:
        model = nn.Sequential(nn.Sequential(nn.Linear(3, 5), nn.Tanh()), nn.Linear(5, 2))
        batches = [(trial.randn(SAMPLES, 3), trial.randn(SAMPLES, 2)) for _ in range(length)]
        ranks = on_ranks(run_stage, accumulate, model, batches, count)
        if (most := max(size for _, size in ranks)) > SAMPLES // count:
            raise Mistake(
                "micro-batches-too-large",
                f"A stage gets {most} samples at once, and has room for {SAMPLES // count}.",
                ask=f"Is each batch of {SAMPLES} still cut into {count} micro-batches?",
            )
        losses = [F.mse_loss(model(x), target) for x, target in batches]
        each = torch.stack([flat(gradients(loss, *model.parameters())) for loss in losses])
        yours, expected = torch.cat([gradient for gradient, _ in ranks]), each.mean(dim=0)
        if trial.close(yours, expected):
            continue
        weights = torch.linalg.lstsq(each.T, yours[:, None]).solution[:, 0]
        if trial.close(weights @ each, yours, slack=10):
            evidence = (
                f"How much each batch counts in your gradient, with {count} micro-batches:",
                Table(
                    {
                        "expected": [1 / length] * length,
                        "yours": weights.round(decimals=4).tolist(),
                    },
                    header=[f"batch {number}" for number in range(1, length + 1)],
                ),
            )
            if length > 1 and weights[0] < 0.99 * weights[-1]:
                raise Mistake(
                    "earlier-batches-fade",
                    "Earlier batches count for less than the last.",
                    *evidence,
                    ask="What happens to the gradients that are already there, in each `step`?",
                )
            raise Mistake(
                "wrong-scale",
                "In your gradient, the batches do not count as they do in a mean.",
                *evidence,
                ask="How many losses are added up in all, and what is each divided by?",
            )
        trial.expect_close(yours, expected, "The gradient of both stages")


CASE = Case(
    title="The pipeline forgets earlier batches",
    difficulty=3,
    minutes=8,
    check=check,
    hints=(
        "Try the example with one batch, then two. Who turns the micro-batches' sum into a mean?",
        "`help(ScheduleGPipe)` shows an argument that is on by default. If the schedule does not "
        "divide, your loss has to.",
    ),
    why=(
        "At the end of each `step`, the schedule divides `.grad` by the number of micro-batches, "
        "and with it all that earlier steps left there. With four micro-batches, the batch before "
        "the last counts a quarter. A factor in the loss touches each term only once."
    ),
    read_more="docs/stable/distributed.pipelining.html",
    teaches=("earlier-batches-fade",),
    runs_on="ranks",
)
