"""Counting the lines that a learner's code runs: a measure of work that needs no clock."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from torchclinic.probes.places import is_learners


def lines_run(work: Callable[[], object]) -> int:
    """How many of the learner's lines `work()` runs. A line in a loop counts at every turn."""
    count = 0

    def count_line(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal count
        count += event == "line"
        return count_line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: count_line if is_learners(frame.f_code.co_filename) else None)
    try:
        work()
    finally:
        sys.settrace(before)
    return count
