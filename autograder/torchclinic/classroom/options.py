"""What was asked of `class grade`, and what it reports."""

import os
from dataclasses import dataclass, field
from typing import Any

from torchclinic.grading.options import Settings
from torchclinic.settings import DEVICE_VARIABLE


@dataclass(frozen=True)
class Options:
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


@dataclass
class Report:
    graded: int = 0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # a submission that has no result, and why


def describe(change: dict[str, Any]) -> str:
    absent = "no such case" if change["case"] else "held"
    before, after = (absent if change[k] is None else f"{change[k]:g}" for k in ("before", "after"))
    where = ", ".join(filter(None, [change["assignment"], change["student"], change["case"]]))
    return f"Mark changed: {where}: {before} -> {after}, because {change['why']}."


def group_holds(marks: list[dict[str, Any]]) -> list[str]:
    """A sentence for each reason for which marks, given as JSON, are held."""
    groups: dict[tuple[str, str], list[str]] = {}
    for mark in marks:
        if mark["held"]:
            who = f"{mark['student']} ({mark['name']})" if mark["name"] else mark["student"]
            groups.setdefault((mark["assignment"], mark["held"]), []).append(who)
    return [f"{name}: held for {', '.join(who)}: {why}." for (name, why), who in groups.items()]
