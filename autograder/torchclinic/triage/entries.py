"""The errors, warnings and symptoms that `explain` knows: `catalog/<chapter>.toml`."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Variant:
    """A narrower answer, which either of its conditions selects."""

    name: str
    cause: str
    fix: str
    wordings: Sequence[str] = ()  # one of these stands near its entry's wording
    releases: Sequence[str] = ()  # the missing name's past is one of these; see `history.State`
    is_guess: bool = False  # only the sizes suggest it, so it comes after the plain cause


@dataclass(frozen=True)
class Entry:
    id: str
    chapter: str
    cause: str
    fix: str
    cases: Sequence[str] = ()
    wordings: Sequence[str] = ()  # the first that is found counts; see `wording`
    needs: str = ""  # a wording that must be there too, for an error that any program can raise
    # A vague error, such as torchrun's own, usually follows one that says more.
    # An area is only the part of torch that an error came from.
    kind: Literal["error", "warning", "vague", "area"] = "error"
    details: Sequence[str] = ()  # the first whose fields were all read is said
    symptoms: Sequence[str] = ()  # regular expressions for whole words, joined by " & "
    words: Sequence[str] = ()  # likewise, for an error whose wording is unknown; see `guessing`
    weight: int = 0  # of the entries whose words fit, the heaviest is the guess
    when: Sequence[Variant] = ()  # the tables `[<id>.when.<name>]`; the first that fits counts


def _entry(name: str, chapter: str, fields: dict[str, Any]) -> Entry:
    when = [Variant(key, **variant) for key, variant in fields.pop("when", {}).items()]
    return Entry(name, chapter, when=when, **fields)


@cache
def entries() -> tuple[Entry, ...]:
    return tuple(
        _entry(name, path.stem, fields)
        for path in sorted(Path(__file__).with_name("catalog").glob("*.toml"))
        for name, fields in tomllib.loads(path.read_text(encoding="utf-8")).items()
    )
