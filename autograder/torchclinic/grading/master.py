"""The instructor's copy of a notebook, against which submissions are graded."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nbformat import NotebookNode

from torchclinic.cell_marks import digest
from torchclinic.notebookio.cells import SLOW, grade_id, marked_as
from torchclinic.notebookio.listing import homework_of
from torchclinic.notebookio.matching import CaseCells, case_cells
from torchclinic.notebookio.names import imports, parsed
from torchclinic.notebookio.reading import about
from torchclinic.packs import COURSE
from torchclinic.packs.carrying import carried_by

# Safe to import before a fork.
_LIBRARIES = "torch", "torchvision", "torchclinic", "numpy", "matplotlib", "safetensors", "unittest"


@dataclass(frozen=True)
class Master:
    name: str  # the file's stem
    notebook: NotebookNode  # as it was handed out, with today's points
    hidden: dict[str, str] = field(default_factory=dict)  # whole tests, where more than was shown

    def source(self, cell: NotebookNode) -> str:
        return self.hidden.get(grade_id(cell) or "", cell.source)

    @cached_property
    def graded_cells(self) -> list[NotebookNode]:
        return [c for c in self.notebook.cells if marked_as(c, "grade") or marked_as(c, "task")]

    @cached_property
    def cases(self) -> dict[str, CaseCells]:
        """By the grade_id of their tests."""
        return {case.grade_id: case for case in case_cells(self.notebook, self.hidden)}

    @cached_property
    def extended(self) -> dict[str, str]:
        """The whole test of each case that has more in it than the check."""
        sources = {str(grade_id(cell)): self.source(cell) for cell in self.graded_cells}
        return {
            name: sources[name]
            for name, case in self.cases.items()
            if _normal(sources[name]) != _normal(case.test)
        }

    @cached_property
    def code(self) -> list[str]:
        cells = (cell for cell in self.notebook.cells if cell.cell_type == "code")
        return [self.source(cell) for cell in cells if not carried_by(cell.source)]

    @cached_property
    def packs(self) -> list[str]:
        """The checks that it carries, packed."""
        return [packed for cell in self.notebook.cells if (packed := carried_by(cell.source))]

    @cached_property
    def own_cells(self) -> list[NotebookNode]:
        """The nbgrader cells that belong to no case."""
        taken = {None, *self.cases, *(case.id for case in self.cases.values())}
        return [cell for cell in self.notebook.cells if grade_id(cell) not in taken]

    @cached_property
    def _as_built(self) -> list[NotebookNode]:
        """The course's code cells that are neither answer nor test, nor the instructor's edit."""
        digests = about(self.notebook).get("cells", {})
        code = (c for c in self.notebook.cells if c.source in self.code and not grade_id(c))
        return [cell for cell in code if digests.get(cell.get("id")) == digest(cell.source)]

    @cached_property
    def set_up(self) -> str:
        """The text of the course's first cell, which imports `check`."""
        sources = (cell.source.strip() for cell in self._as_built)
        return next((s for s in sources if any("check" in line.names for line in imports(s))), "")

    @cached_property
    def demonstrations(self) -> dict[str, bool]:
        """The text of each lesson or example cell but the set-up, and whether it is slow."""
        found = {c.source.strip(): SLOW in c.metadata.get("tags", []) for c in self._as_built}
        return {text: is_slow for text, is_slow in found.items() if text != self.set_up}

    @cached_property
    def modules(self) -> tuple[str, ...]:
        """What its kernels will import, and so can share."""
        named = [
            module for source in self.code for line in imports(source) for module in line.modules
        ]
        if any(re.search(r"\b(optim|compile|func)\b", source) for source in self.code):
            named += ["torch._dynamo"] * ("torch" in named)  # torch imports it on first use
        named += ["numpy.testing"] * ("numpy" in named)
        named += ["torchclinic.checking.canary"] * ("torchclinic" in named or bool(self.cases))
        named += ["torchclinic.triage.notebook"] * ("torchclinic.explain" in named)
        shared = [name for name in named if name.split(".")[0] in _LIBRARIES]
        ids = {case.id for case in self.cases.values()}
        checks = [COURSE.module_of(path) for id, path in COURSE.case_files().items() if id in ids]
        return tuple(dict.fromkeys(shared + checks))

    @cached_property
    def is_homework(self) -> bool:
        return homework_of(self.notebook) is not None

    def title(self, name: str) -> str:
        listed: list[dict[str, Any]] = about(self.notebook).get("cases", [])
        return next((case["title"] for case in listed if case["id"] == name), name)


def _normal(source: str) -> str:
    return ast.unparse(tree) if (tree := parsed(source)) else source
