"""What running one cell came to."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from nbformat import NotebookNode, from_dict

from torchclinic.cell_marks import PASSING
from torchclinic.execution.inside import size_of
from torchclinic.execution.rules import MAX_OUTPUT

_TAMPERED = "A test that must fail passed, so the notebook has changed how tests are run."
_FIELDS = {
    "stream": ("name", "text"),
    "display_data": ("data", "metadata"),
    "execute_result": ("data", "metadata", "execution_count"),
}


@dataclass(frozen=True)
class Raised:
    """An exception, as the kernel reported it."""

    type: str
    message: str
    traceback: str = ""

    @classmethod
    def from_message(cls, content: dict[str, Any]) -> "Raised":
        texts = str(content.get("ename")), str(content.get("evalue"))
        name, message = (re.sub(r"\x1b\[[\d;]*m", "", text) for text in texts)
        lines = content.get("traceback")
        return cls(name, message, "\n".join(map(str, lines)) if isinstance(lines, list) else "")

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"


@dataclass(frozen=True)
class Excess:
    """A limit that a kernel passed, and for which it was ended."""

    resource: Literal["processes", "memory", "disk"]
    description: str  # such as "used over 6 GB of memory"

    def __str__(self) -> str:
        return self.description


@dataclass
class Outcome:
    """The status is the kernel's reply, never the outputs. The grader alone says `tampered`."""

    status: Literal["ok", "error", "timeout", "crashed", "tampered"] = "crashed"
    outputs: list[NotebookNode] = field(default_factory=list)
    error: Raised | None = None
    shown_error: Raised | None = None  # a magic such as %%capture shows one, and then ends well
    excess: Excess | None = None
    count: int | None = None
    verdicts: list[Any] = field(default_factory=list)  # what `check` attached to its displays
    value: str = ""  # the start of the text of its first result
    timeout: float = 0  # the seconds that it was given
    size: int = 0
    room: int = MAX_OUTPUT

    @property
    def is_cut(self) -> bool:
        return self.size > self.room

    @property
    def is_fatal(self) -> bool:
        return self.status in ("timeout", "crashed")

    @property
    def problem(self) -> str:
        """For a person to read: why it did not end well."""
        if self.status == "tampered":
            return _TAMPERED
        return str(self.error or self.excess or self.status)

    def collect(self, kind: str, content: dict[str, Any]) -> None:
        if PASSING in content.get("metadata", {}):
            return
        if "torchclinic" in content.get("metadata", {}):
            self.verdicts = [*self.verdicts[-20:], content["metadata"]["torchclinic"]]
        if kind == "execute_result" and not self.value:
            self.value = str(content["data"].get("text/plain", ""))[:100]
        left = self.room - self.size
        self.size += size_of(content)
        if left <= 0 or (self.is_cut and kind != "stream"):
            return
        output = from_dict({"output_type": kind, **{name: content[name] for name in _FIELDS[kind]}})
        if kind == "stream":
            output.text = output.text[:left]
            if self.outputs and self.outputs[-1].get("name") == output.name:
                output.text = self.outputs.pop().text + output.text
        self.outputs.append(output)
