"""What a kernel may use."""

from dataclasses import dataclass, field
from typing import Literal

# What a cell is to the grader. A `given` one is the instructor's. A `test` is guarded, and so is
# an `aside`, which the notebook's code does not find in its history.
Role = Literal["cell", "given", "test", "aside"]

MAX_OUTPUT = 5_000_000  # characters kept per cell
MAX_TOTAL_OUTPUT = 30_000_000  # and per notebook
MAX_PROCESSES = 128
MAX_DISK = 2 * 2**30  # bytes in its own folder


@dataclass(frozen=True)
class Rules:
    timeout: float  # seconds for one cell
    memory: int | None = None  # bytes for all its processes together
    env: dict[str, str] = field(default_factory=dict)
    is_graded: bool = False  # it is confined and guarded, and starts warm where it can
    preload: tuple[str, ...] = ()  # modules to import before any cell runs
    readable: tuple[str, ...] = ()  # paths, beyond the system, Python and the course
    hidden: tuple[str, ...] = ()  # paths that it must not read, wherever they lie
    is_anonymous: bool = False  # its code finds none of our variables or modules
    is_cold: bool = False  # it inherits no library that another kernel has needed
