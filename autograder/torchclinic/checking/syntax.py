"""An answer cell with a syntax error defines nothing, so its check would meet a `NameError`."""

import re
import sys
from dataclasses import dataclass
from typing import Any, NoReturn

from torchclinic.cards import in_ipython

_DEFINED = re.compile(r"^[ \t]?(?:def|class)\s+(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Unreadable:
    """Stands in for what such a cell meant to define."""

    name: str
    error: SyntaxError

    def __call__(self, *_: object, **__: object) -> NoReturn:
        said = f"the cell that defines {self.name} has a syntax error on line {self.error.lineno}"
        raise SyntaxError(f"{said}: {self.error.msg}")


def watch_cells() -> None:
    if in_ipython():
        events = sys.modules["IPython"].get_ipython().events
        if _after_a_cell not in events.callbacks["post_run_cell"]:
            events.register("post_run_cell", _after_a_cell)


def _after_a_cell(result: Any) -> None:
    """A name that is in use keeps its value, as Python has it."""
    if isinstance(error := getattr(result, "error_before_exec", None), SyntaxError):
        names = sys.modules["IPython"].get_ipython().user_ns
        for name in _DEFINED.findall(result.info.raw_cell):
            is_free = name not in names and name not in dir(sys.modules["builtins"])
            if is_free or isinstance(names.get(name), Unreadable):
                names[name] = Unreadable(name, error)
