"""Letting the learner's code read the virtual clock through `time`."""

import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import isroutine
from typing import Any

from torchclinic import packs
from torchclinic.probes.places import is_learners
from torchclinic.probes.sim.machine import machine

_READING_SECONDS = 1e-7  # two readings never agree, so a rate never divides by zero


def host_work(seconds: float, name: str = "host work") -> None:
    """Keep the host busy for this much virtual time, as reading a batch from disk would."""
    machine.spend("work", name, seconds)


def now() -> float:
    """The host's virtual clock, in seconds."""
    machine.activity.host_time += _READING_SECONDS
    return machine.activity.host_time


def _now_after_waiting() -> float:
    machine.synchronize("synchronize")
    return now()


def _for_learners(real: Callable[..., Any], virtual: Callable[..., Any]) -> Callable[..., Any]:
    """Jupyter's threads and other libraries must go on living in real time."""
    timed = tuple(f"{name}." for name in (*packs.modules(), "torch.utils.benchmark"))

    def either(*args: Any) -> Any:
        frame = sys._getframe(1)
        is_ours = f"{frame.f_globals.get('__name__')}.".startswith(timed)
        return (virtual if is_ours or is_learners(frame.f_code.co_filename) else real)(*args)

    return either


@contextmanager
def virtual_time(*namespaces: dict[str, Any]) -> Iterator[None]:
    """Make the clocks of `time` and `timeit`, and `time.sleep`, virtual.

    Names that `from time import ...` has put into `__main__` or `namespaces` are covered too.
    """
    virtual: dict[str, Callable[..., Any]] = {"sleep": host_work}
    for name in ("perf_counter", "monotonic", "time"):
        virtual |= {name: now, f"{name}_ns": lambda: round(now() * 1e9)}
    stand_ins = {
        id(real): _for_learners(real, virtual[name])
        for name in virtual
        for real in [getattr(time, name)]
    }
    spaces = [vars(time), vars(timeit), vars(sys.modules["__main__"]), *namespaces]
    with ExitStack() as stack:
        for space in spaces:
            for name, value in list(space.items()):
                if id(value) in stand_ins:
                    stack.callback(space.__setitem__, name, value)
                    space[name] = stand_ins[id(value)]
        # These hold their clock in a default argument, chosen when their module was imported.
        timers: dict[Any, Callable[[], float]] = dict.fromkeys(
            [timeit.timeit, timeit.repeat, timeit.Timer.__init__], now
        )
        if benchmark := sys.modules.get("torch.utils.benchmark"):
            timers[benchmark.Timer.__init__] = _now_after_waiting
        for function, clock in timers.items():
            stack.callback(setattr, function, "__defaults__", function.__defaults__)
            function.__defaults__ = tuple(
                clock if isroutine(value) else value for value in function.__defaults__
            )
        yield
