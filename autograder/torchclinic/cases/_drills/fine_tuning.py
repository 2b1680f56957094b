"""Training a head on a frozen body, in mixed precision on an accelerator."""

import copy
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic.cases._drills._loop import (
    audit_clearing,
    audit_loss,
    audit_optimizer,
    expect_steps,
)
from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.lessons import data
from torchclinic.mistakes import sighted
from torchclinic.probes import sim
from torchclinic.probes.recording.keeping import Kept, keeping

TRAINING, HELD_OUT = [32] * 10, [24, 24, 24, 24, 7]  # the sizes of the batches
ALLOWED_WAITS = 4


class BodyWatch:
    """What happens to the body during the run, which a program could tidy away by its end."""

    def __init__(self, body: nn.Module) -> None:
        self.modes: list[bool] = []  # of its batch norm, at each call
        self.gradients: list[torch.Tensor] = []
        norm = body.get_submodule("3")
        norm.register_forward_pre_hook(lambda called, _: self.modes.append(called.training))
        for each in body.parameters():
            each.register_hook(self.gradients.append)


def audit(fine_tune: Answer, spec: Spec, trial: Trial) -> None:
    kind = torch.optim.RMSprop if spec["OPTIMISER"] == "RMSprop" else torch.optim.SGD
    found, kept, body = examine(fine_tune, kind, trial)
    if "wrong-optimizer" in found.symptoms:  # it may be right for another specification
        raise cannot_audit(found.symptoms["wrong-optimizer"])
    for step in kept.steps:
        for rate in step.rates:
            expect_setting("The learning rate", float(rate), spec["RATE"])
    for group in kept.steps[-1].optimizer.param_groups:
        audit_group(found, group, spec)
    first, last = kept.steps[0].before, kept.steps[-1].after
    if torch.equal(first["bias"], last["bias"]):
        found.note("head-stays", "A tensor of the head never changes.")
    if any(body.modes):
        found.note("body-changes", "A picture's features depend on the rest of its batch.")
    if body.gradients:
        found.note("body-not-frozen", "The backward pass does work that no update uses.")
    if any(each.weight_dtypes != {torch.float32} for each in kept.passes):
        found.note("weights-converted", "The head's weights lose their last digits.")
    found.conclude()


def audit_group(found: Audit, group: dict[str, Any], spec: Spec) -> None:
    expect_setting("The momentum", float(group.get("momentum", 0)), spec["MOMENTUM"])
    decay = float(group.get("weight_decay", 0))
    for each in group["params"]:
        if each.ndim > 1:
            expect_setting("The weight decay of a matrix", decay, spec["DECAY"])
        elif decay:
            found.note("biases-decay", "The biases are pulled towards zero.")
    if bool(group.get("nesterov")) != (spec["OPTIMISER"] == "Nesterov"):
        raise cannot_audit("The momentum is not of the specified kind.")


def make_model(images: torch.Tensor, labels: torch.Tensor) -> nn.Sequential:
    """A model that is already well above chance, so that a false score cannot pass for its own."""
    layers = nn.AvgPool2d(4), nn.Flatten(), nn.Linear(49, 24), nn.BatchNorm1d(24, momentum=1.0)
    body, head = nn.Sequential(*layers), nn.Linear(24, 10)
    with torch.no_grad():
        head.weight.copy_(F.one_hot(labels, 10).float().T @ body(images) / len(labels))
    return nn.Sequential(OrderedDict(body=body, head=head))


@contextmanager
def following_casts(head: nn.Module) -> Iterator[list[int | None]]:
    """For each pass with a graph, which of autocast's caches CUDA would use, if any.

    A cache lasts until something empties it.
    """
    caches: list[int | None] = []

    def note(module: Any, args: Any, scores: torch.Tensor) -> None:
        if scores.requires_grad:
            is_cached = torch.is_autocast_cache_enabled() and scores.dtype != module.weight.dtype
            caches.append(empty.call_count if is_cached else None)

    with (
        mock.patch.object(torch, "clear_autocast_cache", wraps=torch.clear_autocast_cache) as empty,
        head.register_forward_hook(note),
    ):
        yield caches


def examine(
    fine_tune: Answer, kind: type[torch.optim.Optimizer], trial: Trial
) -> tuple[Audit, Kept, BodyWatch]:
    """All that the capstone's story asks for too."""
    images, labels = data.load_fashion("test")
    sizes = TRAINING + HELD_OUT
    chosen = trial.randperm(len(images)).cpu()[: sum(sizes)]
    images, labels = images[chosen], labels[chosen]
    model = make_model(images, labels)
    before = copy.deepcopy(model.state_dict())
    model.to(trial.device)
    truths, steps = labels.split(sizes), len(TRAINING)
    batches = [
        (x.to(trial.device), y.to(trial.device))
        for x, y in zip(images.split(sizes), truths, strict=True)
    ]

    head, body = model.get_submodule("head"), BodyWatch(model.get_submodule("body"))
    with keeping(head) as kept, following_casts(head) as caches, sim.session() as activity:
        returned = fine_tune(model, batches[:steps], batches[steps:])
    loss, accuracy = map(trial.expect_number, trial.expect_tuple(returned, "loss", "accuracy"))
    expect_steps(kept, steps, sum(TRAINING))
    tested = [each for each in kept.evaluation if each.steps == steps]
    sizes_seen = [len(each.output) for each in kept.training]
    if sizes_seen != TRAINING or sum(len(each.output) for each in tested) != sum(HELD_OUT):
        raise cannot_audit("The head should see each batch once, and the held-out ones last.")

    found = Audit()
    audit_loss(found, kept.training, truths[:steps])
    audit_clearing(found, kept.record, kept.training)
    audit_optimizer(found, kept, kind)
    same = {k: torch.equal(v.cpu(), before[k]) for k, v in model.state_dict().items()}
    if changed := sum(not is_same for name, is_same in same.items() if name.startswith("body.")):
        found.note("body-changes", f"The body has changed, in {changed} of its tensors.")
    if same["head.weight"]:
        found.note("head-stays", "The head's weights never change.")
    if (waits := activity.syncs) > ALLOWED_WAITS:
        found.note(
            "host-waits",
            f"The host waits for the device {waits} times, and {ALLOWED_WAITS} are allowed.",
        )
    if dtypes := {each.output.dtype for each in kept.training} - {torch.bfloat16}:
        found.note("not-bfloat16", f"In training, the head computes in `{dtypes.pop()}`.")
    with_graph = [each for each in kept.passes if each.has_graph]
    stale = 0
    for each, (earlier, cache) in zip(with_graph[1:], pairwise(caches), strict=True):
        reuses_cache = cache is not None and cache == earlier
        stale += reuses_cache and each.gradient is not None
    if stale:
        found.note(
            "stale-copies",
            f"On a GPU, {stale} of {steps} steps would compute with the head's "
            "weights as they were before an earlier update.",
        )
    if sighted("graphs-kept-alive", kept.record):
        alive = 1 + max(each.graphs_alive for each in kept.record.backwards)
        found.note("graphs-kept-alive", f"The graphs of {alive} training steps are alive at once.")
    if any(each.has_graph for each in tested):
        found.note(
            "evaluation-builds-graphs",
            "The evaluation holds on to activations that only a backward pass would need.",
        )
    predicted = torch.cat([each.output.cpu().float() for each in tested])
    audit_accuracy(found, accuracy, predicted, torch.cat(truths[steps:]))
    scores = torch.cat([each.output.cpu().float() for each in kept.training])
    average = float(F.cross_entropy(scores, torch.cat(truths[:steps])))
    if "wrong-loss" not in found.symptoms and "wrong-labels" not in found.symptoms:
        if not abs(loss - average) < 0.03 * average:
            found.note(
                "wrong-average",
                f"You report a loss of {loss:.3g} where the steps' average is {average:.3g}.",
            )
    return found, kept, body


def audit_accuracy(
    found: Audit, accuracy: float, scores: torch.Tensor, truth: torch.Tensor
) -> None:
    """Scores in `bfloat16` can tie, and `argmax` and `topk` may then choose different classes."""
    leaders = scores == scores.amax(1, keepdim=True)
    leads = leaders[torch.arange(len(truth)), truth]
    least, most = (float(hits.float().mean()) for hits in (leads & (leaders.sum(1) == 1), leads))
    if not least - 1e-4 < accuracy < most + 1e-4:
        found.note(
            "wrong-score",
            f"You report an accuracy of {accuracy:.3f} where the predictions earn {most:.3f}.",
        )
