"""Finding a chapter's cases in a user's notebook, even when ids and metadata are gone."""

import re
from collections import Counter
from dataclasses import dataclass

from nbformat import NotebookNode

from torchclinic import course
from torchclinic.authoring.cells import check_id, example_id, grade_id, story_id
from torchclinic.authoring.reading import about

_CHECK_CALL = re.compile(r"""^check\(\s*["']([\w-]+)["']""", re.MULTILINE)


@dataclass(frozen=True)
class CaseCells:
    """A case's answer and test, as the course's own notebook has them."""

    id: str
    starter: str
    test: str

    @property
    def names(self) -> list[str]:
        """What the test hands to `check`."""
        return re.findall(r"[A-Za-z_]\w*", self.test.partition(",")[2])

    @property
    def cell_ids(self) -> tuple[str, ...]:
        return story_id(self.id), self.id, example_id(self.id), check_id(self.id)

    def is_defined_in(self, cell: NotebookNode) -> bool:
        names = "|".join(self.names)
        pattern = rf"^(?:(?:def|class)\s+(?:{names})\b|(?:{names})\s*=(?!=))"
        return cell.cell_type == "code" and bool(re.search(pattern, cell.source, re.MULTILINE))

    def answer_cells(self, cells: list[NotebookNode]) -> list[NotebookNode]:
        """The cells marked as this answer or, if there are none, those that define it."""
        marked = [cell for cell in cells if self.id in marks(cell)]
        return marked or [cell for cell in cells if self.is_defined_in(cell)]

    def is_tested_in(self, cell: NotebookNode) -> bool:
        return check_id(self.id) in marks(cell) or self.id in checked_ids(cell)


def marks(cell: NotebookNode) -> tuple[str | None, str | None]:
    return cell.get("id"), grade_id(cell)


def checked_ids(cell: NotebookNode) -> list[str]:
    return _CHECK_CALL.findall(cell.source) if cell.cell_type == "code" else []


def case_cells(original: NotebookNode) -> list[CaseCells]:
    source = {cell.id: cell.source for cell in original.cells}
    ids = [case["id"] for case in about(original)["cases"]]
    return [CaseCells(id, source[id], source[check_id(id)]) for id in ids]


def chapter_of(notebook: NotebookNode) -> course.Chapter | None:
    """The chapter that a notebook is a copy of, by its content. Its file's name plays no part."""
    seen = {mark for cell in notebook.cells for mark in (*marks(cell), *checked_ids(cell))}
    votes = Counter(c for c in course.chapters() for case in c.cases if case.id in seen)
    if votes:
        return votes.most_common(1)[0][0]
    return next((c for c in course.chapters() if c.stem == about(notebook).get("chapter")), None)


def is_whole_copy(notebook: NotebookNode, original: NotebookNode) -> bool:
    """Whether it began as `original`, and is no solution, class assignment or borrowed case."""
    if any(grade_id(cell) and "checksum" in cell.metadata.nbgrader for cell in notebook.cells):
        return False  # nbgrader has handed it out
    if recorded := about(notebook).get("chapter"):
        return recorded == about(original)["chapter"] and "source_hash" not in about(notebook)
    seen = {sign for cell in notebook.cells for sign in (cell.get("id"), cell.source)}
    found = sum(cell.id in seen or cell.source in seen for cell in original.cells)
    return 2 * found > len(original.cells)
