"""A record of a program as its model saw it, and the tests that every training loop must pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.optim import optimizer as optimizers

from torchclinic.cases.capstone._audit import Audit, cannot_audit


@dataclass
class ForwardPass:
    """One forward pass. Its tensors stay on their device, so recording never waits for it."""

    inputs: torch.Tensor
    scores: torch.Tensor
    updates: int = 0  # how many came before it
    in_training_mode: bool = True
    has_graph: bool = True
    gradient: torch.Tensor | None = None  # of the loss, with respect to the scores
    scale: float | None = None  # what a gradient scaler multiplied the loss by
    leftovers: dict[int, torch.Tensor] = field(default_factory=dict)  # by the weight's id

    def note_backward(self, gradient: torch.Tensor, model: nn.Module) -> None:
        self.gradient = gradient.detach().clone()
        self.leftovers = {
            id(p): p.grad.abs().sum() for p in model.parameters() if p.grad is not None
        }


@dataclass
class TrainingLog:
    passes: list[ForwardPass] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)  # the learning rate of each update
    optimizer: torch.optim.Optimizer | None = None  # the one that made the last update

    @property
    def training(self) -> list[ForwardPass]:
        return [each for each in self.passes if each.gradient is not None]

    @property
    def evaluation(self) -> list[ForwardPass]:
        return [each for each in self.passes if each.gradient is None]

    def expect_steps(self, steps: int, samples: int) -> None:
        if self.rates and not self.passes:
            raise cannot_audit(
                "The check's hooks saw no call of the model that it gave you. Hooks run when you "
                "call a module, and not when you call its `forward`."
            )
        seen = sum(len(each.scores) for each in self.training)
        if not len(self.training) == len(self.rates) == steps or seen != samples:
            raise cannot_audit(
                f"Over this run, the story trains on {samples} samples in {steps} steps, each with "
                f"one call of the model. The check saw {seen} samples in {len(self.training)} "
                f"calls with a backward pass, and {len(self.rates)} optimizer steps."
            )


@contextmanager
def recording(
    model: nn.Module, after_update: Callable[[int], None] = lambda updates: None
) -> Iterator[TrainingLog]:
    record = TrainingLog()

    def forward(module: nn.Module, args: Any, kwargs: Any, scores: torch.Tensor) -> None:
        inputs = [*args, *kwargs.values()][0]
        seen = ForwardPass(inputs.detach().clone(), scores.detach().clone(), len(record.rates))
        seen.in_training_mode, seen.has_graph = module.training, scores.requires_grad
        record.passes.append(seen)
        if scores.requires_grad:
            scores.register_hook(lambda gradient: seen.note_backward(gradient, module))

    def update(optimizer: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
        record.rates.append(float(optimizer.param_groups[0]["lr"]))
        record.optimizer = optimizer
        updated = {id(p) for group in optimizer.param_groups for p in group["params"]}
        for each in record.training[-1:]:  # an old gradient that no update reads does no harm
            each.leftovers = {key: size for key, size in each.leftovers.items() if key in updated}
        after_update(len(record.rates))

    with (
        model.register_forward_hook(forward, with_kwargs=True),
        optimizers.register_optimizer_step_post_hook(update),
    ):
        yield record


def audit_steps(
    audit: Audit,
    passes: Sequence[ForwardPass],
    labels: Sequence[torch.Tensor],
    scaled: bool = False,
) -> None:
    """Judge the loss, its labels and the clearing of gradients, each apart from the others.

    The gradient that reaches the scores gives away both the loss and the labels that it was given.
    """
    agree, fits = [], []
    for each, truth in zip(passes, labels, strict=True):
        assert each.gradient is not None
        scores, gradient = each.scores.cpu().float(), each.gradient.cpu().float() * len(truth)
        if not gradient.isfinite().all():  # an overflow, which a scaler deals with
            continue
        taught = gradient.argmin(1)
        agree.append(taught == truth.cpu())
        target = F.one_hot(taught, scores.shape[1]).float()
        allowed = [scores.softmax(1) - target]
        if scores.logsumexp(1).abs().max() < 1e-3:  # log-probabilities, which suit `nll_loss`
            allowed.append(-target)
        if each.scale:
            gradient = gradient / each.scale
        elif scaled:  # by hand, so the gradient's direction is all that can be judged
            gradient = gradient * allowed[0].norm() / gradient.norm()
        are_probabilities = scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-3
        fits.append(
            not are_probabilities and any((gradient - g).abs().max() < 0.03 for g in allowed)
        )
    if not fits or not all(fits):
        audit.note(
            "wrong-loss",
            "The model's gradient is not that of the mean cross-entropy of raw scores.",
        )
    # Under another loss the labels can be read back only roughly.
    if agree and (share := float(torch.cat(agree).float().mean())) < (1 if all(fits) else 0.6):
        audit.note(
            "wrong-labels",
            f"Only {share:.0%} of the training samples are pushed towards their own class.",
        )
    if stale := sum(any(float(size) != 0 for size in each.leftovers.values()) for each in passes):
        audit.note(
            "stale-gradients",
            f"{stale} of {len(passes)} updates depend on the gradients of earlier batches too.",
        )


def audit_optimizer(audit: Audit, record: TrainingLog, kind: type[torch.optim.Optimizer]) -> None:
    if not isinstance(optimizer := record.optimizer, kind):
        audit.note("wrong-optimizer", f"The updates are not those of {kind.__name__}.")
        return
    counts = [int(state["step"]) for state in optimizer.state.values() if "step" in state]
    if counts and max(counts) < len(record.rates):
        audit.note(
            "optimizer-forgets",
            f"After {len(record.rates)} updates, the optimizer remembers {max(counts)}.",
        )


def audit_epochs(audit: Audit, order: Sequence[int], size: int) -> None:
    """`order` holds the training samples of all epochs, and an epoch should have `size`."""
    epochs = [tuple(order[start : start + size]) for start in range(0, len(order), size)]
    if len(set(order)) != size or any(len(set(epoch)) != size for epoch in epochs):
        audit.note(
            "uneven-epochs",
            f"The epochs do not each train on the same {size} samples, once each. The first has "
            f"{len(set(epochs[0]))} different ones, and the whole run {len(set(order))}.",
        )
    if len(set(epochs)) < len(epochs):
        audit.note("order-repeats", "Two epochs have the same batches in the same order.")
