"""The simulated machine: two clocks, the memory books, and a record of what happened."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from weakref import WeakValueDictionary

import torch

from torchclinic.probes.places import Place, current_place
from torchclinic.probes.sim.allocator import Allocator

# A modest GPU. Only the proportions matter.
CAPACITY = 8 * 2**30
FLOPS_PER_SECOND = 1e12
MEMORY_BYTES_PER_SECOND = 100e9
LINK_BYTES_PER_SECOND = 10e9
LAUNCH_SECONDS = 10e-6
SHORTEST_KERNEL_SECONDS = 2e-6
MAX_SPANS = 200_000

Kind = Literal["launch", "wait", "work", "kernel", "upload", "download"]


@dataclass(frozen=True)
class TimeSpan:
    """A stretch of virtual time. The first three kinds are the host's, the rest the device's."""

    kind: Kind
    name: str
    start: float
    end: float
    flops: int = 0
    bytes: int = 0
    place: Place | None = None  # the learner's line, for waits and copies

    @property
    def on_host(self) -> bool:
        return self.kind in ("launch", "wait", "work")


@dataclass
class Activity:
    """What has happened on the device. Times are virtual seconds since the record began."""

    allocator: Allocator
    has_timeline: bool = True
    kernels: int = 0
    syncs: int = 0
    uploads: int = 0
    downloads: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0
    peak_bytes: int = 0
    host_time: float = 0.0
    device_time: float = 0.0  # when the device will have finished what is queued
    sync_places: Counter[Place | None] = field(default_factory=Counter)
    spans: list[TimeSpan] = field(default_factory=list)
    memory: list[tuple[float, int, int]] = field(default_factory=list)  # time, allocated, reserved
    fault: str | None = None  # a device-side assert that the host has not heard of yet

    def note(self, span: TimeSpan) -> None:
        if self.has_timeline and len(self.spans) < MAX_SPANS:
            self.spans.append(span)


class SimulatedHardware:
    def __init__(self) -> None:
        self.activity = Activity(Allocator(CAPACITY), has_timeline=False)
        self.is_offered = False  # whether torch.accelerator tells the learner of it
        self.pid: int | None = None  # of the process that registered it
        # The device's own generators by address: a kernel is handed them in a new wrapper.
        self.generators: WeakValueDictionary[int, torch.Generator] = WeakValueDictionary()
        self._lock = threading.RLock()

    def expect_own_process(self) -> None:
        if self.pid != os.getpid():
            raise RuntimeError(
                "Cannot re-initialize CUDA in forked subprocess: like a GPU, the simulated device "
                "cannot be used in a DataLoader worker. Keep the dataset on the CPU, and move each "
                "batch in the main process."
            )

    def allocate(self, size: int) -> Callable[[], None]:
        """Charge `size` bytes, and return what gives them back."""
        activity, allocator = self.activity, self.activity.allocator
        with self._lock:
            self.sample_memory()
            block = allocator.allocate(size)
            activity.peak_bytes = max(activity.peak_bytes, allocator.allocated)
            self.sample_memory()
        return partial(allocator.returned.append, block)

    def sample_memory(self) -> Allocator:
        activity, allocator = self.activity, self.activity.allocator
        with self._lock:
            allocator.settle()
        now = allocator.allocated, allocator.reserved
        if activity.has_timeline and len(activity.memory) < MAX_SPANS:
            if not activity.memory or activity.memory[-1][1:] != now:
                activity.memory.append((max(activity.host_time, activity.device_time), *now))
        return allocator

    def spend(self, kind: Kind, name: str, seconds: float, place: Place | None = None) -> None:
        """Let time pass on the host."""
        activity = self.activity
        start, activity.host_time = activity.host_time, activity.host_time + seconds
        activity.note(TimeSpan(kind, name, start, activity.host_time, place=place))

    def _enqueue(self, kind: Kind, name: str, seconds: float, flops: int, size: int) -> None:
        activity = self.activity
        self.spend("launch", name, LAUNCH_SECONDS)
        start = max(activity.host_time, activity.device_time)
        activity.device_time = start + max(seconds, SHORTEST_KERNEL_SECONDS)
        place = current_place() if kind != "kernel" and activity.has_timeline else None
        activity.note(TimeSpan(kind, name, start, activity.device_time, flops, size, place))

    def launch(self, name: str, flops: int, size: int) -> None:
        """Queue a kernel. It takes as long as its arithmetic or its memory traffic does."""
        self.activity.kernels += 1
        seconds = max(flops / FLOPS_PER_SECOND, size / MEMORY_BYTES_PER_SECOND)
        self._enqueue("kernel", name, seconds, flops, size)
        if os.environ.get("CUDA_LAUNCH_BLOCKING") == "1":
            self.synchronize(name)

    def transfer(self, size: int, *, upload: bool, blocking: bool) -> None:
        activity = self.activity
        kind: Kind = "upload" if upload else "download"
        if upload:
            activity.uploads += 1
            activity.bytes_uploaded += size
        else:
            activity.downloads += 1
            activity.bytes_downloaded += size
        self._enqueue(kind, kind, size / LINK_BYTES_PER_SECOND, 0, size)
        if blocking:
            self.synchronize(kind)

    def synchronize(self, reason: str, until: float | None = None) -> None:
        """The host waits for the device, and only now hears of a kernel that failed."""
        activity, place = self.activity, current_place()
        activity.syncs += 1
        activity.sync_places[place] += 1
        until = activity.device_time if until is None else until
        self.spend("wait", reason, max(0.0, until - activity.host_time), place)
        self.raise_fault()

    def raise_fault(self) -> None:
        fault, self.activity.fault = self.activity.fault, None
        if fault is not None:
            raise torch.AcceleratorError(
                "CUDA error: device-side assert triggered\n"
                "A kernel's error is reported by a later call, so this traceback may point at an "
                "innocent line. CUDA_LAUNCH_BLOCKING=1 makes it point at the right one.\n"
                f"A real GPU would need a restart. The simulated one goes on, and knows: {fault}"
            )


machine = SimulatedHardware()
