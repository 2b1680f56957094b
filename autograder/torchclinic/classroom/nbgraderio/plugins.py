"""Our parts of nbgrader's Autograde, export and Formgrader."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import nh3
from nbconvert.exporters import NotebookExporter
from nbconvert.filters import markdown2html_mistune
from nbgrader.api import Gradebook
from nbgrader.plugins import CsvExportPlugin

from torchclinic.classroom.assignment import is_python, load
from torchclinic.classroom.batch import grade_class
from torchclinic.classroom.changes import ShownMarks
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.marks import holds
from torchclinic.classroom.options import BatchOptions
from torchclinic.classroom.outputs import write_output
from torchclinic.classroom.personal import by_person
from torchclinic.classroom.roster import Roster
from torchclinic.classroom.sentences import describe_change
from torchclinic.classroom.settling import settle
from torchclinic.errors import ClinicError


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
            shown, chosen = (
                ShownMarks(folder, assignment),
                BatchOptions(jobs=1, force=True, student=student),
            )
            report = grade_class(folder, [load(folder, assignment)], chosen)
            if report.errors:
                raise ClinicError(report.errors[0])
            marks = settle(folder, assignment, student)
            changes = map(describe_change, shown.changes(marks))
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
        names = [name for name in names if is_python(folder, name)]
        settled = {name: settle(folder, name) if folder.students(name) else [] for name in names}
        marks = [mark for name in names for mark in by_person(folder, settled[name], name)]
        gradebook.db.expire_all()
        with tempfile.TemporaryDirectory() as aside:
            draft = Path(aside, target.name)
            chosen = {"student": self.student, "assignment": self.assignment}
            unheard = logging.getLogger(__name__)  # nbgrader would name the draft as the export
            CsvExportPlugin(to=str(draft), log=unheard, **chosen).export(gradebook)
            rows = [line.split(b",") for line in draft.read_bytes().splitlines(True)]
        by_row = {(mark.assignment.encode(), mark.student.encode()): mark for mark in marks}
        by_roster = set(map(str.encode, names)) if Roster(folder).people else set()
        for row in rows:  # cells count from the end, since nbgrader does not quote a name's comma
            mark = by_row.get((row[0], row[3]))
            if mark and mark.final is not None:
                if mark.submission != mark.student:
                    parts = mark.earned, mark.lateness.penalty or 0, mark.final
                    row[-4:-1] = (str(float(part)).encode() for part in parts)
            elif mark or row[0] in by_roster:
                row[-2] = b""
        write_output(target, b"".join(b",".join(row) for row in rows))
        self.log.info("Exported the marks to %s", target)
        for line in holds([mark for mark in marks if settled[mark.assignment]]):
            self.log.warning("%s", line)
