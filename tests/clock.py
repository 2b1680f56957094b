"""So that a slow machine loses no race: a clock that cells advance, and waiting for an event."""

import time
from types import SimpleNamespace

from torchclinic.execution import clocks
from torchclinic.execution.kernel import Kernel

TICK = 0.5  # the most that a `Stopwatch` counts between two readings
# For a notebook's cell. Each tick is a file, which the clock removes once it has counted it.
SPEND = f"""
def spend(seconds):
    import os, time
    while seconds > 0:
        open("tick", "wb").close()
        while os.path.exists("tick"):
            time.sleep(0.01)
        seconds -= {TICK}
"""


def use_test_clock(monkeypatch):
    """Returns the clock. Real time counts for a hundredth, so that a broken test still ends."""
    folders, ticks, start = set(), [], Kernel.__init__

    def start_and_watch(kernel, launcher, folder, *arguments):
        folders.add(folder)
        start(kernel, launcher, folder, *arguments)

    def now():
        for folder in folders:
            if (tick := folder / "work" / "tick").exists():
                tick.unlink()
                ticks.append(TICK)
        return sum(ticks) + time.monotonic() / 100

    monkeypatch.setattr(Kernel, "__init__", start_and_watch)
    monkeypatch.setattr(clocks, "time", SimpleNamespace(monotonic=now))
    return now


def eventually(condition):
    """Whether it comes to hold. Only a test that fails waits for the whole two minutes."""
    for _ in range(2400):
        if condition():
            return True
        time.sleep(0.05)
    return False
