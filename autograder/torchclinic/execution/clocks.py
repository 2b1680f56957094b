"""The time that counts against a notebook."""

import time
from dataclasses import dataclass

_LONGEST_GAP = 0.5


class Stopwatch:
    """Seconds for which the grader was awake. Whoever waits must read it several times a second.

    A long gap between two readings means that the process was stopped or the machine slept.
    """

    def __init__(self) -> None:
        self._last, self._total = time.monotonic(), 0.0

    def read(self) -> float:
        now = time.monotonic()
        self._total += min(now - self._last, _LONGEST_GAP)
        self._last = now
        return self._total


@dataclass
class Budget:
    """The time for a whole submission, on a host that ends the grader when it is up."""

    ends_at: float  # by `time.monotonic`
    tests: int
    is_rationed: bool = False  # from the first cell that runs out of time

    def for_a_cell(self) -> float:
        """If every answer is endless, in its example and in its test, a third is still left."""
        shares = 2 * self.tests + 2 if self.is_rationed else 2
        left = self.ends_at - time.monotonic()
        return min(left, max(left / shares, 1))
