"""A build: an MLP whose hidden units are divided among ranks."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.builds import Requirements
from torchclinic.checking.ranks import on_ranks
from torchclinic.probes.ranks import collectives, rank_device
from torchclinic.probes.tensors import gradients, leaf

CUT_ALONG = {"up_weight": 0, "up_bias": 0, "down_weight": 1, "down_bias": None}
PAIR = [[0, 1]]


def share(name: str, whole: torch.Tensor, place: int, size: int) -> torch.Tensor:
    dim = CUT_ALONG[name]
    return whole.detach() if dim is None else whole.detach().chunk(size, dim)[place]


class UnsplitMLP:
    """Two layers, an input and a gradient that arrives, and what one process makes of them."""

    def __init__(self, trial: Trial, *batch: int) -> None:
        self.up, self.down = nn.Linear(5, 12), nn.Linear(12, 4)
        nn.init.uniform_(self.down.bias, 1, 2)
        self.x, self.arriving = trial.randn(*batch, 5), trial.randn(*batch, 4)
        self.bypass = trial.randn(*batch, 5)  # the gradient that reaches x by another path
        whole = [self.up.weight, self.up.bias, self.down.weight, self.down.bias]
        self.values = dict(zip(CUT_ALONG, map(leaf, whole), strict=True))
        x = leaf(self.x)
        output = self.down(F.gelu(self.up(x)))
        loss = (output * self.arriving).sum() + (x * self.bypass).sum()
        self.x_grad, *grads = gradients(loss, x, *whole)
        self.output, self.grads = output.detach(), dict(zip(CUT_ALONG, grads, strict=True))


@dataclass
class SplitRun:
    """What one rank did, as far as it was asked to go."""

    place: int  # in its group
    group: list[int]
    output: Any = None
    grads: Any = None  # of the parameters and of "x", by name
    forward: Any = None  # the collectives of each pass
    backward: Any = None


def _expect_share(mlp: nn.Module, whole: UnsplitMLP, run: SplitRun) -> Mistake | None:
    found = dict(mlp.named_parameters()) if isinstance(mlp, nn.Module) else {}
    if found.keys() != CUT_ALONG.keys():
        return Mistake(
            "other-parameters",
            "Your module's parameters are not the four that the story names.",
            Table({"expected": ", ".join(CUT_ALONG), "yours": ", ".join(found) or "none"}),
            ask="Is each an `nn.Parameter`? A layer that you keep brings its own along.",
        )
    given = [*whole.up.parameters(), *whole.down.parameters()]
    addresses = {p.untyped_storage().data_ptr() for p in given}
    for name, yours in found.items():
        expected = share(name, whole.values[name], run.place, len(run.group))
        if type(yours) is not nn.Parameter or not torch.equal(yours.cpu(), expected):
            return Mistake(
                "wrong-share",
                f"On rank {dist.get_rank()}, `{name}` is not a plain tensor with its share.",
                f"It is number {run.place} in the group {run.group}.",
                compare(expected, yours.detach().cpu()) if type(yours) is nn.Parameter else "",
                ask="Along which dimension do the hidden units lie, and whose ranks do you count?",
            )
        memory = yours.untyped_storage()
        if memory.data_ptr() in addresses or memory.nbytes() > yours.nbytes:
            return Mistake(
                "shares-memory",
                f"`{name}` is not a copy: it holds on to the memory of a whole layer.",
                ask="Does cutting or detaching a tensor copy anything?",
            )
    return None


def _on_rank(mlp_class: Any, wholes: list[UnsplitMLP], groups: list[list[int]], upto: str) -> Any:
    group: Any = dist.group.WORLD
    if len(groups) > 1:
        group, _ = dist.new_subgroups_by_enumeration(groups)
    number = next(n for n, ranks in enumerate(groups) if dist.get_rank() in ranks)
    whole, run = wholes[number], SplitRun(dist.get_rank(group), groups[number])
    mlp = mlp_class(whole.up.to(rank_device()), whole.down.to(rank_device()), group)
    # The ranks go on together even if one has a wrong share, so that none is left waiting.
    mistakes: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(mistakes, _expect_share(mlp, whole, run))
    if any(mistakes) or upto == "shares":
        return next(filter(None, mistakes), run)

    x, start = leaf(whole.x.to(rank_device())), len(collectives.started)
    output = mlp(x.requires_grad_(upto == "backward"))
    run.output = output.detach().cpu().clone() if torch.is_tensor(output) else output
    run.forward = collectives.started[start:]
    if upto == "backward":
        if torch.is_tensor(output) and output.shape == whole.output.shape:
            loss = (output * whole.arriving.to(x)).sum() + (x * whole.bypass.to(x)).sum()
            loss.backward()
        run.backward = collectives.started[start + len(run.forward) :]
        named = [*mlp.named_parameters(), ("x", x)]
        run.grads = {name: None if p.grad is None else p.grad.cpu() for name, p in named}
    return run


def _play(
    mlp_class: Any, trial: Trial, upto: str, groups: list[list[int]] = PAIR, batch: Any = (3,)
) -> list[tuple[UnsplitMLP, SplitRun]]:
    wholes = [UnsplitMLP(trial, *batch) for _ in groups]
    runs = on_ranks(_on_rank, mlp_class, wholes, groups, upto, size=sum(map(len, groups)))
    return [(wholes[groups.index(run.group)], run) for run in runs]


def _expect_output(trial: Trial, whole: UnsplitMLP, run: SplitRun) -> None:
    trial.expect_shape(run.output, whole.output.shape, "Your output")
    if trial.close(run.output, whole.output):
        return
    evidence = compare(whole.output, run.output)
    if not run.forward and len(run.group) > 1:
        raise Mistake(
            "output-is-partial",
            "Your output is wrong, and the ranks do not communicate in the forward pass.",
            evidence,
            ask="How many of the hidden units does one rank's product cover?",
        )
    if trial.close(run.output, whole.output + (len(run.group) - 1) * whole.values["down_bias"]):
        raise Mistake(
            "bias-added-by-all",
            f"Your output holds the last bias {len(run.group)} times.",
            evidence,
            ask="What is in the tensors that the ranks add up?",
        )
    trial.expect_close(run.output, whole.output, "Your output")


def _expect_gradient(trial: Trial, name: str, expected: torch.Tensor, run: SplitRun) -> None:
    yours, size = run.grads[name], len(run.group)
    if yours is None:
        raise Mistake(
            "no-gradient",
            f"After `backward()`, `{name}` has no gradient.",
            ask="Can autograd follow every step from there to the output, on every rank?",
        )
    if trial.close(yours, expected):
        return
    if trial.close(yours, expected * size) or trial.close(yours, expected / size):
        raise Mistake(
            "gradient-off-by-size",
            f"The gradient of `{name}` is off by a factor of {size}, the number of ranks.",
            compare(expected, yours),
            ask="Every rank computes the same loss. What should each term of a sum get back?",
        )
    trial.expect_close(yours, expected, f"The gradient of `{name}`")


def _expect_gradients(trial: Trial, whole: UnsplitMLP, run: SplitRun) -> None:
    for name, grad in whole.grads.items():
        _expect_gradient(trial, name, share(name, grad, run.place, len(run.group)), run)
    yours, expected = run.grads["x"], whole.x_grad
    if trial.close(yours, expected):
        return
    if not run.backward:
        raise Mistake(
            "input-gradient-is-partial",
            "The input's gradient is wrong, and the ranks do not communicate on the way back.",
            compare(expected, yours),
            ask="Through how many hidden units does `x` reach the loss? How many has this rank?",
        )
    if trial.close(yours, expected + (len(run.group) - 1) * whole.bypass):
        raise Mistake(
            "other-paths-summed",
            "You also add up the gradient that reaches `x` by a path around your module.",
            compare(expected, yours),
            ask="Each rank has that part whole already. Which tensor gets only your module's part?",
        )
    trial.expect_close(yours, expected, "The gradient of `x`")


def keeps_its_share(mlp_class: Any, trial: Trial) -> None:
    _play(mlp_class, trial, "shares")


def gives_the_output(mlp_class: Any, trial: Trial) -> None:
    for whole, run in _play(mlp_class, trial, "forward"):
        _expect_output(trial, whole, run)


def gives_the_gradients(mlp_class: Any, trial: Trial) -> None:
    for whole, run in _play(mlp_class, trial, "backward"):
        _expect_output(trial, whole, run)
        _expect_gradients(trial, whole, run)


def works_in_any_group(mlp_class: Any, trial: Trial) -> None:
    played = _play(mlp_class, trial, "backward", [[0], [1, 2, 3]], batch=(2, 3))
    for _, run in played:
        for name, made in [("forward", run.forward), ("backward", run.backward)]:
            if outside := [each for each in made if list(each.group) != run.group]:
                raise Mistake(
                    "group-ignored",
                    f"In the {name} pass, a rank of the group {run.group} talks to others too.",
                    f"Its {outside[0].name} is among the ranks {list(outside[0].group)}.",
                    ask="Which ranks take part in a collective that is not told?",
                    at=outside[0].place,
                )
            if len(made) > 1:
                raise Mistake(
                    "talks-too-much",
                    f"Your {name} pass makes {len(made)} collectives, and one is enough.",
                    Table({"they are": ", ".join(map(str, made))}),
                    ask="Which tensors are whole already, or are needed by no other rank?",
                    at=made[1].place,
                )
    for whole, run in played:
        _expect_output(trial, whole, run)
        _expect_gradients(trial, whole, run)


CASE = Case(
    title="An MLP that is split over ranks",
    difficulty=3,
    minutes=35,
    points=3,
    check=Requirements(
        {
            "Each rank keeps a copy of its share, and nothing more.": keeps_its_share,
            "Every rank returns the unsplit model's output.": gives_the_output,
            "The parameters and the input get the unsplit gradients.": gives_the_gradients,
            "It works in any group, with one collective each way.": works_in_any_group,
        }
    ),
    hints=(
        "A weight has the shape `(outputs, inputs)`, so the hidden units are the rows of one "
        "weight and the columns of the other. Get the shares right first, and then the output.",
        "A sum hands its gradient to each term unchanged. A tensor that is used in several places "
        "gets the sum of their gradients, and `x` is used on every rank.",
        "Write two `torch.autograd.Function`s that mirror each other. One adds up over the group "
        "on the way forward, and does nothing on the way back. The other does the opposite.",
    ),
    why=(
        "Copying and summing are each other's backward pass. The input is in effect copied to all "
        "ranks, so its gradient is summed; the output is summed, so its gradient is copied. "
        "Without the first, the outputs are exact and all earlier layers learn from a part of the "
        "gradient. That is why a parallel layer is tested backwards too."
    ),
    read_more="docs/stable/distributed.tensor.parallel.html",
    runs_on="ranks",
)
