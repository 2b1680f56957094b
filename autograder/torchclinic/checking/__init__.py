"""What a case is, how one is judged, and how the verdict is shown.

A case file needs only the names below. They load on first use, because the command line reads
progress and chapter lists from this package without wanting torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchclinic.checking.case import Case
    from torchclinic.checking.evidence import Grids, Picture, Table, compare
    from torchclinic.checking.mistake import Mistake, on_error
    from torchclinic.checking.trial import Trial

__all__ = ["Case", "Grids", "Mistake", "Picture", "Table", "Trial", "compare", "on_error"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("case", "mistake", "evidence", "trial"):
            if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
