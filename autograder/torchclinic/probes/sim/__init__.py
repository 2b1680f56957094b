"""A simulated accelerator: a real torch device, `sim`, that is as strict as CUDA.

Importing this registers nothing. `device` and `session` do, and that lasts as long as the process.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from torchclinic.probes.sim.allocator import Allocator, format_bytes
from torchclinic.probes.sim.clock import host_work, now, virtual_time
from torchclinic.probes.sim.machine import CAPACITY, Activity, TimeSpan, machine
from torchclinic.probes.sim.memory import NAME

__all__ = [
    "Activity",
    "TimeSpan",
    "device",
    "format_bytes",
    "host_work",
    "is_registered",
    "now",
    "session",
    "virtual_time",
]


def is_registered() -> bool:
    return machine.pid is not None


def _registered() -> torch.device:
    from torchclinic.probes.sim.registration import register

    register()
    return torch.device(NAME, 0)


def device() -> torch.device:
    """The simulated device, which from now on is this process's `torch.accelerator`."""
    found = _registered()
    machine.is_offered = True
    return found


@contextmanager
def session(memory: int = CAPACITY, *, timeline: bool = True) -> Iterator[Activity]:
    """An idle device with `memory` free bytes, and the record of what the block does on it.

    Tensors from before the block stay usable, and are not counted against its memory.
    """
    _registered()
    outer = machine.activity, machine.is_offered
    activity = Activity(Allocator(memory), has_timeline=timeline)
    machine.activity, machine.is_offered = activity, True
    try:
        yield activity
        machine.sample_memory()
    finally:
        machine.activity, machine.is_offered = outer
