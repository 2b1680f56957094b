"""Each stage of a pipeline clips by the norm of its own gradients."""

from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.probes.ranks import rank_device
from torchclinic.probes.tensors import clipped, held_gradient

# Each stage's norm, and the limit. A stage of norm 0 is frozen.
SCENES = [([3.0, 4.0, 12.0], 6.5), ([3.0, 4.0, 12.0], 20.0), ([0.0, 6.0, 8.0], 9.0)]


def clip_each(clip_stage: Answer, scenes: list[Any]) -> list[tuple[Any, torch.Tensor]]:
    found = []
    for gradients, max_norm in scenes:
        gradient = gradients[dist.get_rank()].clone().to(rank_device())
        stage = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 3)).to(rank_device())
        trained = list(stage.requires_grad_(False)[1].parameters())
        if gradient.any():
            for p, part in zip(trained, gradient.split([6, 3]), strict=True):
                p.requires_grad_().grad = part.view_as(p).clone()
        norm = clip_stage(stage, max_norm)
        after = held_gradient(trained)
        found.append((norm.detach().cpu() if torch.is_tensor(norm) else norm, after.cpu()))
    return found


def check(clip_stage: Answer, trial: Trial) -> None:
    directions = nn.functional.normalize(trial.randn(3, 9), dim=1)
    scenes = [(directions * torch.tensor(norms)[:, None], limit) for norms, limit in SCENES]
    ask = "Does every stage reach the same collectives, even one that has no gradients?"
    ranks = on_ranks(clip_each, clip_stage, scenes, size=3, ask=ask)
    for (before, limit), *found in zip(scenes, *ranks, strict=True):
        yours, expected = torch.stack([after for _, after in found]), clipped(before, limit)
        rows = {"before": before, "expected": expected, "yours": yours}
        norms = {label: values.norm(dim=1).tolist() for label, values in rows.items()}
        evidence = (
            f"The norm of each stage's gradient, with `max_norm={limit}`:",
            Table(norms, header=["stage 0", "stage 1", "stage 2"]),
        )
        if not trial.close(yours, expected):
            if trial.close(yours, torch.stack([clipped(each, limit) for each in before])):
                raise Mistake(
                    "stages-clipped-apart",
                    "Each stage is clipped as if it were the whole model.",
                    *evidence,
                    ask="By what factor would one device scale each of these gradients?",
                )
            if trial.close(yours, before * limit / before.norm(dim=1).sum()):
                raise Mistake(
                    "norms-added",
                    "You take the sum of the stages' norms for the norm of the whole.",
                    *evidence,
                    ask="What is the length of the vector (3, 4)?",
                )
            raise Mistake(
                "not-clipped-as-one",
                "The gradients are not what clipping on one device would leave.",
                *evidence,
                ask="What is the whole gradient's norm here, and what factor follows from it?",
            )
        for rank, (norm, _) in enumerate(found):
            if not trial.close(trial.expect_number(norm), before.norm().item()):
                raise Mistake(
                    "wrong-norm-returned",
                    f"The clipping is right, but rank {rank} returns another norm.",
                    Table({"the whole model's": before.norm().item(), "yours": float(norm)}),
                    ask="Is it the norm of all stages, and from before the clipping?",
                )


CASE = Case(
    title="The pipeline drifts once clipping acts",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Which gradients can `clip_grad_norm_` see on this rank?",
        "Norms do not add up, but their squares do. Measure, share, and then scale: "
        "`nn.utils.get_total_norm` and `nn.utils.clip_grads_with_norm_` are the two halves.",
    ),
    why=(
        "Clipping scales the whole gradient by one factor, so that it keeps its direction. Under "
        "DDP each rank has the whole gradient, and under FSDP the DTensors know of the other "
        "shards. A stage has plain tensors, and nothing tells it that there are more."
    ),
    read_more="docs/stable/generated/torch.nn.utils.clip_grads_with_norm_.html",
    teaches=("stages-clipped-apart",),
    runs_on="ranks",
)
