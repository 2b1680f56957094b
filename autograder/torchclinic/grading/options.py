"""How notebooks are to be graded."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from torchclinic.execution.clocks import Budget
from torchclinic.execution.rules import Rules
from torchclinic.grading.results import CaseResult
from torchclinic.packs.carrying import unpacked
from torchclinic.settings import MEMORY, PACKS_VARIABLE, TIMEOUT

_KERNEL_ENV = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "NBGRADER_EXECUTION": "autograde"}


@dataclass(frozen=True)
class Settings:
    timeout: float = TIMEOUT
    memory: int = MEMORY
    every_cell: bool = False  # never try it without the lesson
    env: dict[str, str] = field(default_factory=dict)
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    budget: Budget | None = None
    # Hears a notebook's name and its cases after each test. Those still to run are `manual`.
    on_progress: Callable[[str, list[CaseResult]], None] | None = None

    def rules(
        self, modules: tuple[str, ...] = (), code: Sequence[str] = (), packs: Sequence[str] = ()
    ) -> Rules:
        """For kernels that will import these modules, and run the instructor's code and checks."""
        folders = [str(folder) for folder in unpacked(*packs)]
        env = {**_KERNEL_ENV, **self.env, PACKS_VARIABLE: os.pathsep.join(folders)}
        readable = *self.readable, *folders
        rules = Rules(self.timeout, self.memory, env, True, modules, readable, self.hidden)
        text = "\n".join(code)
        if not text or "torchclinic" in text.lower():
            return rules
        if re.search(r"\bsys\b(\.| import .*)modules", text):  # it asks what has been imported
            rules = replace(rules, preload=(), is_cold=True)
        return replace(rules, is_anonymous=True)
