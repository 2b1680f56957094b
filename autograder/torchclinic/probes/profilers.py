"""Stopping the profilers that an answer leaves running."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest.mock import patch

import torch
from torch.profiler import profile


def is_profiling() -> bool:
    return torch.autograd._profiler_enabled()


@contextmanager
def profilers_stopped_afterwards() -> Iterator[None]:
    """Left alone, such a profiler would record the rest of the notebook."""
    running: list[profile] = []
    real_start, real_stop = profile.start, profile.stop
    was_recording = is_profiling()

    def start(profiler: profile) -> None:
        real_start(profiler)
        running.append(profiler)

    def stop(profiler: profile) -> None:
        running[:] = [other for other in running if other is not profiler]
        real_stop(profiler)

    try:
        with patch.object(profile, "start", start), patch.object(profile, "stop", stop):
            yield
    finally:
        for profiler in reversed(running):
            profiler.on_trace_ready = None  # stopping must not add to the answer's result
            with suppress(RuntimeError):  # a later profiler may have ended its recording
                profiler.stop()
        if is_profiling() and not was_recording:  # the older, autograd API
            torch.autograd._disable_profiler()
            torch.autograd.profiler._run_on_profiler_stop()
