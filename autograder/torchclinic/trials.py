"""Marking trial answers: code on which a check must give a known verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class TrialAnswer:
    name: str
    value: object
    diagnosis: str | None  # None for a right answer


marked: list[TrialAnswer] = []  # by the file that is being loaded


def wrong(diagnosis: str | None) -> Callable[[T], T]:
    """Mark a function or a class. For an answer of several parts: `wrong("x")((save, load))`."""
    if callable(diagnosis):
        raise TypeError('`wrong` takes the code of the diagnosis: `@wrong("wrong-values")`')

    def mark(value: T) -> T:
        parts = value if isinstance(value, tuple) else (value,)
        name = "+".join(getattr(part, "__name__", type(part).__name__) for part in parts)
        marked.append(TrialAnswer(name, value, diagnosis))
        return value

    return mark


def right(value: T) -> T:
    return wrong(None)(value)
