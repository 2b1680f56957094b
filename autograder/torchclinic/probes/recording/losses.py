"""Observing the loss functions of `torch.nn.functional`, which the loss modules call too."""

import inspect
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from torchclinic.probes.recording import graph
from torchclinic.probes.recording.desk import Desk
from torchclinic.probes.recording.readings import is_plain
from torchclinic.probes.recording.record import LossCall, Site
from torchclinic.probes.recording.taps import Observing

LOSSES = """cross_entropy nll_loss kl_div binary_cross_entropy binary_cross_entropy_with_logits
mse_loss l1_loss smooth_l1_loss huber_loss""".split()
MOST_TARGETS, MOST_SITES = 4096, 64


class LossObserver:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.record = desk, desk.record
        self.scored: set[Site] = set()  # where a loss without a graph has been measured
        for name in LOSSES:
            parameters = list(inspect.signature(getattr(F, name)).parameters)
            desk.taps.tap(F, name, partial(self.loss, name, parameters))

    def loss(self, name: str, parameters: list[str], *args: Any, **kwargs: Any) -> Observing:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        scores, target = given.get("input"), given.get("target")
        if self.desk.in_backward or not (is_plain(scores) and is_plain(target)):
            return
        assert scores is not None and target is not None
        if scores.requires_grad and not (self.desk.is_hashing or self.desk.is_sampled):
            return
        with self.desk.taps.muted():  # one loss may call another
            result = yield
        if forward := self.desk.forward:
            is_inside = not self.record.forwards or self.record.forwards[-1] is not forward
            forward.is_scored = result.grad_fn is None or forward.has_graph or is_inside
            forward.labels = len(target) if target.ndim else 0
        call = LossCall(
            self.desk.site(),
            self.record.steps,
            name,
            forward,
            tuple(scores.shape),
            tuple(target.shape),
            has_classes=not target.is_floating_point(),
            made_by=graph.maker(scores),
            softmax_dim=graph.softmax_dim(scores),
            counts_all=result.ndim == 0 and given.get("weight") is None,
        )
        if result.grad_fn is not None:
            graph.objective(result).metadata[id(self.desk), "loss"] = call
            if name in ("nll_loss", "kl_div") and self.desk.looks_closely and scores.numel():
                self.desk.readings.set(call, "largest", scores.detach().max())
            self.measure(call, target.detach(), given.get("ignore_index", -100))
        elif name in ("nll_loss", "kl_div") and self.desk.measures and scores.numel():
            if call.site not in self.scored and len(self.scored) < MOST_SITES:
                self.scored.add(call.site)
                self.desk.readings.set(call, "largest", scores.detach().max())
        self.record.losses.append(call)
        self.desk.tell(call)

    def measure(self, call: LossCall, target: torch.Tensor, ignored: int) -> None:
        later = self.desk.readings.later
        if not self.desk.measures or not target.numel():
            return
        if call.has_classes and target.numel() <= MOST_TARGETS and self.desk.is_hashing:
            later(
                target.long().masked_fill(target == ignored, -1), partial(setattr, call, "targets")
            )
        elif not call.has_classes and self.desk.looks_closely:
            extremes = torch.stack(torch.aminmax(target.float()))
            later(extremes, lambda values: setattr(call, "target_range", tuple(values)))
            if call.name == "cross_entropy" and target.ndim > 1:
                sums = [each for dim in (1, -1) for each in torch.aminmax(target.float().sum(dim))]
                later(torch.stack(sums), partial(setattr, call, "target_sums"))
