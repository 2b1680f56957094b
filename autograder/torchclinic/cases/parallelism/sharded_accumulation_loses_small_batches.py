"""Without a `reduce_dtype`, FSDP adds up gradients in the dtype that it computes in."""

from typing import Any

import torch
import torch.distributed as dist

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.lessons.models import blocks_and_head
from torchclinic.probes.ranks import collectives, rank_device

WEIGHTS = [1024, 1, 1, 1, 1]  # powers of two, by which bfloat16 multiplies exactly


def gradient_norms(model: Any, x: torch.Tensor, weights: list[int]) -> dict[str, float]:
    model.zero_grad()
    for number, weight in enumerate(weights, 1):
        model.set_requires_gradient_sync(number == len(weights))
        (weight * model(x).float().square().sum()).backward()
    return {name: p.grad.full_tensor().norm().item() for name, p in model.named_parameters()}


def accumulate(shard_in_bf16: Answer, model: Any, x: torch.Tensor) -> Mistake | None:
    from torch.distributed.fsdp import FSDPModule

    shard_in_bf16(model.to(rank_device()), dist.init_device_mesh(rank_device().type, (2,)))
    units = {f"block {n}": block for n, block in enumerate(model.blocks)} | {"the model": model}
    if whole := [name for name, unit in units.items() if not isinstance(unit, FSDPModule)]:
        return Mistake(
            "not-sharded",
            "Parts of the model are not sharded as units of their own.",
            Table({"not a unit": ", ".join(whole)}),
            ask="Which modules does the story want sharded?",
        )
    if dtypes := {p.dtype for p in model.parameters()} - {torch.float32}:
        return Mistake(
            "shards-not-float32",
            f"The shards that the optimiser would update are in `{dtypes.pop()}`.",
            ask="Does the policy need the model itself to be converted?",
        )
    x, before = x.to(rank_device()), len(collectives.started)
    try:
        output = model(x)
    except RuntimeError as error:
        if "same dtype" not in str(error):
            raise
        return Mistake(
            "dtypes-clash",
            "In the forward pass, a layer gets an input of another dtype than its weights.",
            f"`{error}`",
            ask="In which dtype does each block hand on its output? Is that what loses the pieces?",
        )
    gathers = [each for each in collectives.started[before:] if each.name == "all_gather"]
    if any(each.dtype != "bfloat16" for each in gathers):
        return Mistake(
            "not-gathered-in-bf16",
            "Not every unit's weights are gathered in bfloat16.",
            Table({"gathers in a forward pass": [each.dtype for each in gathers]}),
            ask="Which setting decides that, and does every unit have it?",
        )
    output.sum().backward()
    single, total = gradient_norms(model, x, [1]), gradient_norms(model, x, WEIGHTS)
    for name in single:
        if abs(total[name] - sum(WEIGHTS) * single[name]) > single[name]:
            return Mistake(
                "gradients-added-in-bf16",
                f"In the gradient of `{name}`, small pieces are lost beside a large one.",
                f"We accumulated one gradient with the weights {WEIGHTS}. In all, it counts:",
                Table({"expected": sum(WEIGHTS), "yours": round(total[name] / single[name])}),
                ask="In which dtype is that unit's sum kept, and how many digits has it?",
            )
    return None


def check(shard_in_bf16: Answer, trial: Trial) -> None:
    model: Any = blocks_and_head()
    model.blocks.append(torch.nn.Linear(4, 4))
    on_ranks(accumulate, shard_in_bf16, model, trial.randn(3, 4))


CASE = Case(
    title="Sharded accumulation loses small batches",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "What is `torch.tensor(1024, dtype=torch.bfloat16) + 1`?",
        "The policy has more than one dtype. `help(MixedPrecisionPolicy)` says what each is when "
        "you leave it out.",
    ),
    why=(
        "`reduce_dtype` follows `param_dtype` unless it is set, and it governs both the sum over "
        "the ranks and the sum over pieces. bfloat16 has 8 significant bits, so a small term "
        "vanishes beside a large total. The `.grad` that you see afterwards is float32 either way."
    ),
    read_more="docs/stable/distributed.fsdp.fully_shard.html",
    teaches=("gradients-added-in-bf16",),
    runs_on="ranks",
)
