"""What a check found wrong, as data. It travels as JSON from the kernel to the ledger."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

from torchclinic.cards import View, code, prose
from torchclinic.probes.places import Place

MAX_ID, MAX_SENTENCE, MAX_EXHIBIT, MAX_ITEMS = 100, 1000, 3000, 12


@dataclass(frozen=True)
class Exhibit:
    """One piece of evidence."""

    text: str
    is_listing: bool = False  # a table or a grid, whose lines and spaces matter


@dataclass(frozen=True)
class Diagnosis:
    """The field names are those of the JSON. Prose may mark `code` with backticks."""

    mistake: str  # its id
    headline: str
    evidence: list[Exhibit] = field(default_factory=list)
    line: Place | None = None  # the learner's
    error: str = ""  # what the learner's code raised
    question: str = ""
    faults: dict[str, str] = field(default_factory=dict)  # if it counts them: each id and symptom
    requirement: str = ""  # of a build: the first that is not met

    @classmethod
    def from_json(cls, data: Any) -> "Diagnosis | None":
        """A notebook can send anything: what has the wrong type is left out, and the rest cut."""
        match data:
            case {"mistake": str(mistake), "headline": str(headline)}:
                evidence = _of_type(list, data.get("evidence"))[:MAX_ITEMS]
                faults = islice(_of_type(dict, data.get("faults")).items(), MAX_ITEMS)
                return cls(
                    _cut(mistake, MAX_ID),
                    _cut(headline),
                    list(filter(None, map(_exhibit, evidence))),
                    _place(data.get("line")),
                    _cut(data.get("error")),
                    _cut(data.get("question")),
                    {_cut(fault, MAX_ID): _cut(symptom) for fault, symptom in faults},
                    _cut(data.get("requirement")),
                )
        return None

    def views(self, drawings: Sequence[str] = ()) -> list[View]:
        """`drawings` is the HTML of each exhibit, which only the learner's own kernel has."""
        parts = [prose(self.headline, "font-weight:600;font-size:1.1em")]
        parts += (prose(f"{n}. {symptom}") for n, symptom in enumerate(self.faults.values(), 1))
        for exhibit, html in zip_longest(self.evidence, drawings):
            listed = View(textwrap.indent(exhibit.text, "    "), html or "")
            parts.append(listed if exhibit.is_listing else prose(exhibit.text))
        if self.line or self.error:
            parts.append(code(f"{self.line or 'The error'}:", self.quoted))
        if self.question:
            parts.append(prose(self.question, "font-weight:600"))
        return parts

    @property
    def quoted(self) -> str:
        """The learner's line, and what it raised."""
        return "\n".join(filter(None, [self.line.code if self.line else "", self.error]))

    @property
    def text(self) -> str:
        unmet = [f"The first requirement not met: {self.requirement}"] if self.requirement else []
        return "\n".join([*(part.text for part in self.views()), *unmet])


def _of_type(kind: type, value: object) -> Any:
    return value if isinstance(value, kind) else kind()


def _cut(text: object, size: int = MAX_SENTENCE) -> str:
    return _of_type(str, text)[:size]


def _exhibit(data: object) -> Exhibit | None:
    match data:
        case {"text": str(text), "is_listing": bool(is_listing)}:
            return Exhibit(_cut(text, MAX_EXHIBIT), is_listing)
    return None


def _place(data: object) -> Place | None:
    match data:
        case {"where": where, "function": function, "number": int(number), "code": line}:
            if 0 <= number < 10**9:
                return Place(_cut(where), _cut(function), number, _cut(line))
    return None
