"""Our steps inside nbgrader's own commands."""

import tempfile
from pathlib import Path
from typing import Any

import nh3
from nbconvert.exporters import NotebookExporter
from nbconvert.filters import markdown2html_mistune
from nbformat import NotebookNode
from nbgrader.api import Comment, Grade, Gradebook, MissingEntry
from nbgrader.plugins import CsvExportPlugin
from nbgrader.preprocessors import ClearSolutions, SaveCells

from torchclinic.classroom.assignment import is_python, load
from torchclinic.classroom.batch import grade_class
from torchclinic.classroom.changes import Shown
from torchclinic.classroom.folder import FORMAT, ClassFolder
from torchclinic.classroom.ledger import Ledger
from torchclinic.classroom.manual import Shelf, can_rescale, rescaled, work_of
from torchclinic.classroom.marks import holds
from torchclinic.classroom.options import Options, describe
from torchclinic.classroom.outputs import write_output
from torchclinic.classroom.settling import settle
from torchclinic.errors import ClinicError
from torchclinic.files import write_json
from torchclinic.notebookio.reading import about


class RestoreStarters(ClearSolutions):
    """Gives a case its broken starter where nbgrader would leave a blank."""

    def preprocess_cell(self, cell: NotebookNode, resources: Any, cell_index: int) -> Any:
        starter = cell.metadata.pop("torchclinic", {}).get("starter")
        if starter is None:
            return super().preprocess_cell(cell, resources, cell_index)
        cell.source = starter
        return cell, resources


class SaveChangedCells(SaveCells):
    """Lets a chapter lose or gain cells after work has come in, which nbgrader refuses.

    When a cell's points change, its manual scores keep their share.
    """

    def _create_notebook(self, nb: NotebookNode) -> None:
        try:
            notebook = self.gradebook.find_notebook(self.notebook_id, self.assignment_id)
        except MissingEntry:
            notebook = None
        if notebook is not None and notebook.submissions:
            self._change_points(notebook)
            if about(nb):
                self._match_cells(notebook)
        super()._create_notebook(nb)

    def _change_points(self, notebook: Any) -> None:
        folder, wanted = ClassFolder.find(), {**self.new_grade_cells, **self.new_task_cells}
        for cell in (*notebook.grade_cells, *notebook.task_cells):
            if cell.name not in wanted:
                continue
            old, new = cell.max_score, float(wanted[cell.name]["max_score"])
            for grade in cell.grades if old != new else []:
                if can_rescale(old, new):
                    grade.manual_score = rescaled(grade.manual_score, old, new)
                elif entry := Ledger(folder, self.assignment_id).read(grade.student.id):
                    shelf = Shelf(folder, self.assignment_id, grade.student.id)
                    shelf.set_aside(grade, work_of(entry, grade))
            cell.max_score = new
        self.gradebook.db.commit()

    def _match_cells(self, notebook: Any) -> None:
        database = self.gradebook.db
        for kind in ("grade", "solution", "task", "source"):
            wanted = getattr(self, f"new_{kind}_cells")
            for cell in list(getattr(notebook, f"{kind}_cells")):
                if cell.name not in wanted:
                    rows = [] if kind == "source" else [*cell.grades, *cell.comments]
                    self._archive(cell, rows)
                    for row in (*rows, cell):
                        database.delete(row)
            database.commit()
            make = getattr(self.gradebook, f"update_or_create_{kind}_cell")
            for name, details in wanted.items():
                make(name, self.notebook_id, self.assignment_id, **details)
        for submitted in notebook.submissions:
            for row, rows, cells in [
                (Grade, submitted.grades, notebook.grade_cells),
                (Comment, submitted.comments, notebook.solution_cells),
            ]:
                present = {each.cell_id for each in rows}
                for cell in (*cells, *notebook.task_cells):
                    if cell.id not in present:
                        database.add(row(cell_id=cell.id, notebook=submitted))
        database.commit()

    def _archive(self, cell: Any, rows: list[Any]) -> None:
        by_hand = "manual_score", "extra_credit", "manual_comment"
        kept = [r.to_dict() for r in rows if any(getattr(r, n, None) is not None for n in by_hand)]
        if kept:
            path = ClassFolder.find().state / "dropped" / f"{cell.id}.json"
            write_json(path, {"format": FORMAT, "rows": kept})
            self.log.warning("What was entered by hand for %s is kept in %s", cell.name, path)


def markdown_without_scripts(source: str) -> str:
    """The Formgrader's page ignores `sanitize_html`, and could run anything as the instructor."""
    allowed = {**nh3.ALLOWED_ATTRIBUTES, "*": {"class"}}
    return nh3.clean(markdown2html_mistune(source), attributes=allowed)


def accept_any_name(*, notebooks: list[str], **_: object) -> None:
    """nbgrader gives up on a folder whose notebooks were all renamed. We go by their content."""
    submitted = Path(notebooks[0]).parent
    sources = ClassFolder.find().path("source", submitted.name).glob("*.ipynb")
    names = [path.name for path in sources]
    if names and not any(Path(notebook).name in names for notebook in notebooks):
        notebooks[:] = [str(submitted / name) for name in names]


class Autograder(NotebookExporter):
    """Grades a whole submission the first time that nbgrader asks for one of its notebooks."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._graded: set[tuple[str, str]] = set()
        self._said: set[str] = set()

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:  # type: ignore[override]
        folder, ids = ClassFolder.find(), resources["nbgrader"]
        assignment, student = key = ids["assignment"], ids["student"]
        if not is_python(folder, assignment):
            return super().from_filename(filename, resources, **options)
        if key not in self._graded:
            self._grade(folder, assignment, student)
            self._graded.add(key)
        graded = folder.path("autograded", assignment, student) / f"{ids['notebook']}.ipynb"
        return graded.read_text(encoding="utf-8"), {**resources, "output_extension": ".ipynb"}

    def _grade(self, folder: ClassFolder, assignment: str, student: str) -> None:
        with folder.lock():
            shown, chosen = Shown(folder, assignment), Options(jobs=1, force=True, student=student)
            report = grade_class(folder, [load(folder, assignment)], chosen)
            if report.errors:
                raise ClinicError(report.errors[0])
            marks = settle(folder, assignment, student)
            changes = map(describe, shown.changes(marks))
            for line in (*set(report.warnings) - self._said, *changes, *holds(marks)):
                self.log.warning("%s", line)
            self._said.update(report.warnings)
            shown.acknowledge(marks)


class Export(CsvExportPlugin):
    """`nbgrader export`, with the marks as they are now, and no score where one is held."""

    to: Any

    def export(self, gradebook: Gradebook) -> None:
        folder, target = ClassFolder.find(), Path(self.to or "grades.csv")
        names = [name for name in folder.assignments() if name in (self.assignment or [name])]
        names = [name for name in names if folder.students(name) and is_python(folder, name)]
        marks = [mark for name in names for mark in settle(folder, name)]
        gradebook.db.expire_all()
        with tempfile.TemporaryDirectory() as aside:
            self.to = str(Path(aside, target.name))
            super().export(gradebook)
            rows = [line.split(b",") for line in Path(self.to).read_bytes().splitlines(True)]
        held = {(mark.assignment.encode(), mark.student.encode()) for mark in marks if mark.held}
        for row in rows:
            if (row[0], row[3]) in held:
                row[-2] = b""  # from the end, since nbgrader does not quote a name's comma
        write_output(target, b"".join(b",".join(row) for row in rows))
        for line in holds(marks):
            self.log.warning("%s", line)
