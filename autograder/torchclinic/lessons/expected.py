"""Showing an error or a warning on purpose, without stopping the notebook."""

import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from torchclinic.errors import ClinicError
from torchclinic.probes.places import is_unwritten


def _print(kind: str, message: object, lines: int) -> None:
    text = f"{kind}: {message}".partition(" (Triggered internally")[0]
    kept = [line for line in text.splitlines() if line.strip()][:lines]
    print("\n".join(textwrap.fill(line, 100) for line in kept))


@contextmanager
def show_error(lines: int = 3) -> Iterator[None]:
    """Print the first lines of the error that the block raises. It is an error if none comes."""
    try:
        yield
    except Exception as error:
        _print(type(error).__name__, error, lines)
        # `explain()` looks here. A traceback would keep the block's tensors alive.
        error.__traceback__ = error.__cause__ = error.__context__ = None
        sys.last_value = error
    else:
        raise AssertionError("The lesson expects an error here, and this code raised none.")


class NotSolvedYet(ClinicError):
    """Another chapter's answer is needed, and this copy of the course has no solution for it."""


@contextmanager
def once_written() -> Iterator[None]:
    """Around code that uses a build, whose empty body raises `NotImplementedError`."""
    try:
        yield
    except NotSolvedYet as error:
        print(error)
    except NotImplementedError as error:
        if not is_unwritten(error):
            raise
        print("This needs your build. Write it, run its cell, and then run this one again.")


@contextmanager
def show_warnings(lines: int = 3) -> Iterator[None]:
    """Print each warning of the block once, even those that torch gives once per process."""
    always = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        torch.set_warn_always(always)
    for kind, message in dict.fromkeys((w.category.__name__, str(w.message)) for w in caught):
        _print(kind, message, lines)
