"""Our pages in place of nbgrader's, which show hidden tests."""

from typing import Any

from nbconvert.exporters import HTMLExporter
from nbformat import NotebookNode
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme

from torchclinic.classroom.assignment import is_python
from torchclinic.classroom.feedback.returning import write_pages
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
