"""What checks ask of a checkpoint, and of the code that reads it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from torchclinic.checking.mistake import Mistake, on_error
from torchclinic.checking.scratch import scratch_folder
from torchclinic.probes.places import Place, current_place

_calls: list[Place | None] = []


@contextmanager
def workspace() -> Iterator[Path]:
    """A temporary folder. Whatever the block adds to torch's list of safe classes is taken off."""
    allowed = torch.serialization.get_safe_globals()
    refused = Mistake(
        "file-refused",
        "Your file holds an object that the safe loader refuses.",
        ask="The error names its class. Which entry is it, and what plain value could replace it?",
    )
    try:
        with (
            scratch_folder() as folder,
            on_error("Weights only load failed", refused),
        ):
            yield folder
    finally:
        torch.serialization.clear_safe_globals()
        torch.serialization.add_safe_globals(allowed)


def _note_the_call() -> None:
    _calls.append(current_place())


class _Visitor:
    def __reduce__(self) -> tuple[Any, ...]:
        return _note_the_call, ()


def expect_safe_loading(load: Callable[[Path], object], folder: Path) -> None:
    """Offer `load` a file that calls a harmless function of ours if it is allowed to."""
    path = folder / "stranger.pt"
    torch.save({"model": _Visitor()}, path)
    _calls.clear()
    with suppress(Exception):
        load(path)
    if _calls:
        raise Mistake(
            "safety-off",
            "Your code lets a file run any function that it names.",
            "We gave it a file that asks for a harmless function of ours, and that function ran.",
            ask="What would a file have to hold for the safe loader to accept it?",
            at=_calls[0],
        )
