"""The names and marks by which a course notebook's cells are recognised."""

from nbformat import NotebookNode

from torchclinic.cell_marks import check_id, example_id, story_id

MAX_USES = 9  # cells that follow a check and put its answer to work
SLOW = "slow-demonstration"  # the tag of a lesson cell that grading skips
OWN_SET_UP = "# Set-up for this case."  # how such a cell of a homework begins


def set_up_id(case_id: str) -> str:
    return f"setup-{case_id}"


def use_id(case_id: str, number: int) -> str:
    return f"use{number}-{case_id}"


def cell_ids(case_id: str) -> tuple[str, ...]:
    """Of all the cells that a case may have."""
    uses = (use_id(case_id, number) for number in range(MAX_USES))
    before = story_id(case_id), set_up_id(case_id)
    return *before, case_id, example_id(case_id), check_id(case_id), *uses


def grade_id(cell: NotebookNode) -> str | None:
    marks = cell.metadata.get("nbgrader")
    found = marks.get("grade_id") if isinstance(marks, dict) else None
    return found if isinstance(found, str) else None


def marked_as(cell: NotebookNode, flag: str) -> bool:
    """`flag` is one of nbgrader's: grade, solution, locked or task."""
    return grade_id(cell) is not None and cell.metadata.nbgrader.get(flag) is True


def squeezed(text: str) -> str:
    return "".join(text.split())


def same_text(a: str, b: str) -> bool:
    """Equal, whitespace aside."""
    return squeezed(a) == squeezed(b)
