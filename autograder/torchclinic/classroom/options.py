"""What was asked of `class grade`."""

import os
from dataclasses import dataclass

from torchclinic.grading.options import Settings
from torchclinic.settings import DEVICE_VARIABLE


@dataclass(frozen=True)
class BatchOptions:
    jobs: int | None = None
    timeout: float | None = None
    memory: int | None = None
    scheduler: str | None = None
    force: bool = False
    student: str | None = None  # grade this one alone


def class_settings() -> Settings:
    """One thread on the CPU, so that a mark depends neither on the machine nor on `--jobs`."""
    device = os.environ.get(DEVICE_VARIABLE, "").replace("auto", "") or "cpu"
    return Settings(env={DEVICE_VARIABLE: device, "OMP_NUM_THREADS": "1"})
