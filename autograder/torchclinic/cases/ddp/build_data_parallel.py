"""A build: data parallelism from collectives and hooks."""

import copy
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.ranks import on_ranks
from torchclinic.probes.ranks import collectives, rank_device
from torchclinic.probes.tensors import differing, held_gradient


class ReusingNet(nn.Module):
    """It has a layer that is used twice, and buffers of two dtypes."""

    def __init__(self, frozen: bool) -> None:
        super().__init__()
        self.stem, self.twice, self.head = nn.Linear(3, 4), nn.Linear(4, 4), nn.Linear(4, 2)
        self.stem.requires_grad_(not frozen)
        self.register_buffer("counts", torch.randint(1000, (3,)))
        self.head.register_buffer("shift", torch.randn(2), persistent=False)

    def forward(self, x: torch.Tensor, gain: float = 1.0, *, offset: float = 0.0) -> torch.Tensor:
        return gain * self.head(self.twice(self.twice(self.stem(x)).tanh())) + offset


def _values(model: nn.Module) -> dict[str, torch.Tensor]:
    named = [*model.named_parameters(), *model.named_buffers()]
    return {name: tensor.detach().cpu().clone() for name, tensor in named}


def _gradient(model: nn.Module) -> torch.Tensor:
    return held_gradient(model.parameters()).cpu()


def _by_hand(scene: Callable[..., Any], *args: Any) -> Any:
    try:
        with by_hand({"DistributedDataParallel": DistributedDataParallel}):
            return scene(*args)
    except Mistake as mistake:
        return mistake


def _play(scene: Callable[..., Any], *args: Any, size: int) -> list[Any]:
    frozen = Mistake(
        "hook-on-frozen",
        "Your code treats a frozen parameter as if it trained.",
        ask="Which parameters will ever get a gradient?",
    )
    errors = {"cannot register a hook on a tensor that doesn't require": frozen}
    return on_ranks(_by_hand, scene, *args, size=size, errors=errors)


def _call(replica_class: Any, model: ReusingNet, x: torch.Tensor) -> Any:
    model, x = model.to(rank_device()), x.to(rank_device())
    replica = replica_class(model)
    if not isinstance(replica, nn.Module) or getattr(replica, "module", None) is not model:
        return Mistake(
            "module-not-kept",
            "Your `Replica` is not a module whose attribute `module` is the given model.",
            ask="An optimiser may hold that model's parameters already. Which ones do you train?",
        )
    output = replica(x, 2.0, offset=3.0)
    return output.detach().cpu() if isinstance(output, torch.Tensor) else output


def passes_calls_on(replica_class: Any, trial: Trial) -> None:
    model, x = ReusingNet(frozen=False), trial.randn(5, 3)
    [output] = _play(_call, replica_class, model, x, size=1)
    what = "The output of `replica(x, 2.0, offset=3.0)`"
    trial.expect_close(output, model(x, 2.0, offset=3.0).detach(), what)


def _wrap(replica_class: Any, models: list[ReusingNet]) -> dict[str, torch.Tensor]:
    model = models[dist.get_rank()].to(rank_device())
    replica_class(model)
    return _values(model)


def starts_equal(replica_class: Any, trial: Trial) -> None:
    models = [ReusingNet(frozen=True) for _ in range(2)]
    for rank, values in enumerate(_play(_wrap, replica_class, models, size=2)):
        if names := differing(values, _values(models[0])):
            raise Mistake(
                "starts-differ",
                f"Once your `Replica` is made, rank {rank} lacks values that rank 0 came with.",
                Table({"not rank 0's": ", ".join(names)}),
                ask="Do you send every parameter and every buffer, and receive into the model?",
            )


@dataclass
class Pass:
    gradient: torch.Tensor
    collectives: list[collectives.Collective]


def _passes(replica_class: Any, model: ReusingNet, x: torch.Tensor, plan: list[str]) -> list[Pass]:
    replica, passes = replica_class(model.to(rank_device())), []
    for kind, pieces in zip(plan, x.to(rank_device()), strict=True):
        if kind == "cleared":
            model.zero_grad()
        before = len(collectives.started)
        with suppress(MemoryError), replica.no_sync() if "quiet" in kind else nullcontext():
            replica(pieces[dist.get_rank()]).square().mean().backward()
            if kind == "quiet, failing":
                raise MemoryError
        passes.append(Pass(_gradient(model), collectives.started[before:]))
    return passes


def _follow(replica_class: Any, trial: Trial, plan: list[str], size: int, frozen: bool) -> None:
    """Compare every pass of the plan with one process, which takes all ranks' data as one batch."""
    model, x = ReusingNet(frozen), trial.randn(len(plan), size, 5, 3)
    ranks = _play(_passes, replica_class, model, x, plan, size=size)
    whole = copy.deepcopy(model)
    for number, (kind, *passes) in enumerate(zip(plan, *ranks, strict=True)):
        if kind == "cleared":
            whole.zero_grad()
        whole(x[number].flatten(0, 1)).square().mean().backward()
        expected, yours = _gradient(whole), [each.gradient for each in passes]
        if "quiet" not in kind:
            if not all(trial.close(gradient, expected) for gradient in yours):
                raise _wrong_gradient(trial, expected, passes, plan[: number + 1])
        elif passes[0].collectives:
            raise Mistake(
                "talks-in-no-sync",
                "Inside `no_sync`, your ranks still communicate.",
                f"The first collective is {passes[0].collectives[0]}.",
                ask="How does the code that averages learn that it is inside the block?",
                at=passes[0].collectives[0].place,
            )


def _wrong_gradient(
    trial: Trial, expected: torch.Tensor, passes: list[Pass], plan: list[str]
) -> Mistake:
    yours, size = [each.gradient for each in passes], len(passes)
    worst = int((torch.stack(yours) - expected).abs().amax(dim=0).argmax())
    rows = {f"rank {rank}": gradient[worst].item() for rank, gradient in enumerate(yours)}
    evidence = (
        f"One entry of the gradient after backward pass {len(plan)}, on {size} ranks:",
        Table({"one large batch": expected[worst].item()} | rows),
    )
    was_quiet = len(plan) > 1 and "quiet" in plan[-2]
    if was_quiet and not passes[0].collectives:
        ending = "in an error" if "failing" in plan[-2] else "normally"
        return Mistake(
            "stays-quiet",
            f"After a `no_sync` block that ended {ending}, the next pass does not communicate.",
            *evidence,
            ask="Which of your lines run when the block ends in that way?",
        )
    if not all(trial.close(gradient, yours[0]) for gradient in yours):
        if was_quiet:
            return Mistake(
                "gathered-not-averaged",
                "After a `no_sync` block and an ordinary pass, the ranks' gradients still differ.",
                *evidence,
                ask="Do you average only this pass's gradient, or all that is in `.grad`?",
            )
        return Mistake(
            "gradients-differ",
            "After `backward()` the ranks have different gradients.",
            *evidence,
            ask="Does your averaging run in every pass, and does its result end up in `.grad`?",
        )
    if trial.close(yours[0], size * expected):
        return Mistake(
            "gradients-summed",
            "The ranks agree on the sum of their gradients, and not on the mean.",
            *evidence,
            ask="What does `all_reduce` compute?",
        )
    return Mistake(
        "not-the-large-batch",
        "The ranks agree, but not on the gradient that one process gets from all their data.",
        *evidence,
        ask="Does each rank and each pass count once, and what do you divide by?",
    )


def averages(replica_class: Any, trial: Trial) -> None:
    _follow(replica_class, trial, ["cleared"], size=2, frozen=False)


def averages_again(replica_class: Any, trial: Trial) -> None:
    _follow(replica_class, trial, ["cleared", "cleared", "added"], size=3, frozen=True)


def keeps_quiet(replica_class: Any, trial: Trial) -> None:
    plan = ["quiet", "quiet", "added", "quiet, failing", "added", "cleared"]
    _follow(replica_class, trial, plan, size=2, frozen=True)


CASE = Case(
    title="Data parallelism by hand",
    difficulty=3,
    minutes=30,
    points=3,
    edition=2,
    check=Requirements(
        {
            "It keeps the model as `module`, and passes every call on.": passes_calls_on,
            "Every rank starts with rank 0's parameters and buffers.": starts_equal,
            "After `backward()`, the gradients are those of one large batch.": averages,
            "That holds in every pass, for any number of ranks.": averages_again,
            "`no_sync` is silent, and the next pass averages all that gathered.": keeps_quiet,
        }
    ),
    hints=(
        "Start with `module` and `forward`, and run the check. The rest is one collective for each "
        "tensor at the start, and one for each gradient in every backward pass.",
        "Collectives work in place, and `detach()` shares a parameter's memory. Register the hooks "
        "once, when the replica is made, on the parameters that train.",
        "`no_sync` only needs to change a flag that the hook reads, and to change it back on "
        "every way out. Average the whole of `.grad`, and what gathered in the block comes along.",
    ),
    why=(
        "Equal weights and equal gradients make equal updates, so the weights travel only once. "
        "The mean of the ranks' gradients is the gradient of their mean loss. Averaging all of "
        "`.grad` catches up on silent passes, and does no harm to a part that is equal already."
    ),
    read_more="docs/stable/notes/ddp.html",
    runs_on="ranks",
)
