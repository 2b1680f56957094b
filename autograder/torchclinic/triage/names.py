"""Which releases of torch and torchvision have a name.

`scripts/index_names.py` writes `names.txt`. A line holds an owner, the first and the last release,
and the owner's names that have this span. An owner is a module, a class, `function()` for its
keywords, `aten::` for operators, or `@family` for the classes of a kind.
"""

import re
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

INDEX = Path(__file__).with_name("names.txt")


def release(version: str) -> tuple[int, int]:
    major, minor, *_ = version.split(".")
    return int(major), int(minor)


class Span(NamedTuple):
    first: tuple[int, int]
    last: tuple[int, int]

    @classmethod
    def read(cls, text: str) -> "Span":
        return cls(*map(release, text.split("-")))

    @property
    def library(self) -> str:
        return "torch" if self.first[0] else "torchvision"  # which is still at 0.x

    def __or__(self, other: "Span") -> "Span":
        return Span(min(self.first, other.first), max(self.last, other.last))

    def __str__(self) -> str:
        return "-".join(f"{major}.{minor}" for major, minor in self)


@cache
def _text() -> str:
    return "\n" + INDEX.read_text(encoding="utf-8")


@cache
def members(owner: str) -> dict[str, Span]:
    """Where both libraries have an owner of this name, torch's members count."""
    lines = re.findall(rf"\n{re.escape(owner)} (\S+) (.*)", _text())
    return {name: Span.read(span) for span, names in lines for name in names.split()}


def lifetime(owner: str, library: str) -> Span | None:
    spans = [span for span in members(owner).values() if span.library == library]
    return reduce(or_, spans) if spans else None


def owners(name: str) -> dict[str, Span]:
    lines = (line.split() for line in _text().splitlines() if f" {name}" in line)
    return {owner: Span.read(span) for owner, span, *names in lines if name in names}


def family(kind: str) -> str:
    """`layer`, `optimizer`, `scheduler`, `dataset`, `distribution`, `transform` or nothing."""
    return next((owner[1:] for owner in owners(kind) if owner.startswith("@")), "")
