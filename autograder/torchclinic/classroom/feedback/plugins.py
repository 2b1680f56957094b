"""Our pages in place of nbgrader's, which show hidden tests, and none that has gone stale."""

from functools import cache
from pathlib import Path
from typing import Any

from nbconvert.exporters import HTMLExporter
from nbformat import NotebookNode
from nbgrader.api import Assignment, BaseCell, Comment, Grade, SubmittedAssignment
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme
from sqlalchemy.orm import Session

from torchclinic.classroom.assignment import is_python
from torchclinic.classroom.feedback.returning import withdraw, write_pages
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.marks import UNGRADED, holds
from torchclinic.classroom.settling import settle
from torchclinic.errors import ClinicError
from torchclinic.notebookio.cells import marked_as


class Feedback(HTMLExporter):
    """For `nbgrader generate_feedback`, and the Formgrader's Generate Feedback."""

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:  # type: ignore[override]
        folder, ids = ClassFolder.find(), resources["nbgrader"]
        if not is_python(folder, ids["assignment"]):
            return super().from_filename(filename, resources, **options)
        with folder.lock():
            [mark] = settle(folder, ids["assignment"], ids["student"])
            if mark.status == UNGRADED:
                raise ClinicError(holds([mark])[0])
            page = write_pages(folder, mark)[f"{ids['notebook']}.html"]
        return page.decode("utf-8"), {**resources, "output_extension": ".html"}

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **options: Any) -> Any:  # type: ignore[override]
        """nbgrader's own page, for another language, less what students were never shown."""
        for cell in nb.cells:
            if "outputs" in cell and marked_as(cell, "grade") and not marked_as(cell, "solution"):
                cell.outputs = []  # a traceback quotes the test
        for step in (ClearHiddenTests, ClearMarkScheme):
            nb, resources = step(parent=self).preprocess(nb, resources)
        return super().from_notebook_node(nb, resources, **options)


def withdraw_on_edit(session: Session) -> None:
    """Called before any program that has loaded the class's settings writes to a gradebook."""
    for row in session.dirty:
        if not isinstance(row, Grade | Comment | SubmittedAssignment | BaseCell | Assignment):
            continue
        if not session.is_modified(row, include_collections=False):
            continue
        if folder := _class_of(session.get_bind().engine.url.database or ""):
            name = row.name if isinstance(row, Assignment) else row.assignment.name
            is_everyone = isinstance(row, Assignment | BaseCell)
            for student in folder.students(name, "feedback") if is_everyone else [row.student.id]:
                withdraw(folder, name, student)


@cache
def _class_of(database: str) -> ClassFolder | None:
    return ClassFolder.around(Path(database).resolve())
