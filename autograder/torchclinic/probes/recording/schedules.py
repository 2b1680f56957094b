"""Observing learning-rate schedulers."""

from typing import Any

import torch
from torch.optim import lr_scheduler
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from torchclinic.probes.recording.desk import ByObject, Desk
from torchclinic.probes.recording.optimizers import OptimizerObserver
from torchclinic.probes.recording.record import ScheduleFacts
from torchclinic.probes.recording.taps import Observing


class ScheduleObserver:
    def __init__(self, desk: Desk, optimizers: OptimizerObserver) -> None:
        self.desk, self.optimizers = desk, optimizers
        self.known: ByObject[ScheduleFacts] = ByObject()
        for kind in list(vars(lr_scheduler).values()):
            if isinstance(kind, type) and issubclass(kind, LRScheduler):
                for name, observe in ("__init__", self.make), ("step", self.step):
                    if name in vars(kind):
                        desk.taps.tap(kind, name, observe)

    def facts(self, scheduler: LRScheduler) -> ScheduleFacts:
        if facts := self.known.get(scheduler):
            return facts
        optimizer = self.optimizers.trail(scheduler.optimizer).facts
        rates = [rate for rate in getattr(scheduler, "base_lrs", ()) if isinstance(rate, float)]
        facts = ScheduleFacts(
            type(scheduler).__name__,
            self.desk.site(),
            optimizer,
            length=getattr(scheduler, "T_max", None) or getattr(scheduler, "total_steps", None),
            mode=scheduler.mode if isinstance(scheduler, ReduceLROnPlateau) else "",
            base_rate=max(rates, default=0),
            first_update=optimizer.steps,
        )
        self.desk.record.schedules.append(facts)
        return self.known.set(scheduler, facts)

    def make(self, scheduler: LRScheduler, *_: Any, **__: Any) -> Observing:
        with self.desk.taps.muted():  # it takes a first step of its own
            yield
        if type(scheduler).step.__module__ == lr_scheduler.__name__:  # or its steps may go unseen
            self.facts(scheduler)

    def step(self, scheduler: LRScheduler, *args: Any, **kwargs: Any) -> Observing:
        before = scheduler.optimizer.param_groups[0]["lr"]
        with self.desk.taps.muted():  # it may step others that it holds
            yield
        facts, given = self.facts(scheduler), [*args, *kwargs.values()]
        optimizer = facts.optimizer
        facts.steps, facts.stepped_at = facts.steps + 1, self.desk.site()
        facts.position = getattr(scheduler, "last_epoch", 0)
        facts.last_update = optimizer.steps + optimizer.skipped
        facts.idle_steps = facts.idle_steps + 1 if optimizer.successor else 0
        rate = scheduler.optimizer.param_groups[0]["lr"]
        facts.is_rising &= isinstance(rate, float) and rate > before
        if facts.mode and given:  # the scheduler has just read it, so this waits for nothing new
            facts.metrics.append(float(torch.as_tensor(given[0]).detach()))
        elif not given and not facts.last_update and len(facts.early) < 2:
            facts.early.append(facts.stepped_at)
