"""nbgrader's gradebook and course directory. Others use its rows by their public attributes."""

import logging
import os
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from nbgrader import api
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import or_
from sqlalchemy.engine import make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import subqueryload, with_polymorphic

from torchclinic.errors import ClinicError

AssignmentRow: TypeAlias = api.Assignment
NotebookRow: TypeAlias = api.Notebook
SubmissionRow: TypeAlias = api.SubmittedAssignment
SubmittedNotebookRow: TypeAlias = api.SubmittedNotebook
GradeRow: TypeAlias = api.Grade


class Gradebook(api.Gradebook):
    def save(self) -> None:
        """Store what was changed in any row."""
        self.db.commit()

    def notebook(self, assignment: str, name: str) -> NotebookRow | None:
        try:
            return self.find_notebook(name, assignment)
        except api.MissingEntry:
            return None

    def submission(self, assignment: str, student: str) -> SubmissionRow:
        """It is made if there is none."""
        try:
            return self.find_submission(assignment, student)
        except api.MissingEntry:
            self.update_or_create_student(student)
            with self.db.no_autoflush:  # SQLAlchemy would warn of half-made rows
                return self.add_submission(assignment, student)

    @contextmanager
    def editing(self, assignment: str, student: str) -> Iterator[SubmissionRow]:
        """One submission, whose changes are stored together at the end of the block."""
        submission = self.submission(assignment, student)
        cells = self.db.query(with_polymorphic(api.BaseCell, "*")).join(api.Notebook)
        # While these are held, no grade or comment needs a query of its own for its cell.
        _held = cells.filter(api.Notebook.assignment_id == submission.assignment_id).all()
        with self.db.no_autoflush:
            yield submission
        self.save()

    def loaded(
        self, assignment: AssignmentRow, students: list[str] | None = None, *, grades: bool = False
    ) -> list[SubmissionRow]:
        """Its submissions with their notebooks, in a few queries. For one student, just theirs.

        nbgrader loads them row by row, and has no index for it: each row would read a whole table.
        """
        query = self.db.query(api.SubmittedAssignment).filter_by(assignment_id=assignment.id)
        if students and len(students) == 1:
            query = query.filter_by(student_id=students[0])
        notebooks = subqueryload(api.SubmittedAssignment.notebooks)
        parts = (api.SubmittedNotebook.grades, api.SubmittedNotebook.comments) if grades else ()
        return query.options(notebooks, *map(notebooks.subqueryload, parts)).all()

    def entered(self, name: str) -> list[object]:
        """All that people may have entered which bears on an assignment's scores and names."""
        if not (assignment := self.db.query(api.Assignment).filter_by(name=name).first()):
            return []
        grade, work, student = api.Grade, api.SubmittedAssignment, api.Student
        scores = grade.manual_score, grade.extra_credit
        queries = (
            self.db.query(grade.id, *scores, grade.needs_manual_grade)
            .join(api.BaseCell, api.BaseCell.id == grade.cell_id)
            .filter(api.BaseCell.notebook_id.in_([n.id for n in assignment.notebooks]))
            .filter(or_(grade.needs_manual_grade, *(score.is_not(None) for score in scores))),
            self.db.query(work.id, work.timestamp, work.extension).filter_by(assignment=assignment),
            self.db.query(student.id, student.first_name, student.last_name),
        )
        return [assignment.duedate, assignment.max_score, *(sorted(map(tuple, q)) for q in queries)]

    def enrol(self, names: dict[str, str]) -> None:
        """By id, in one transaction. A name that is there is the instructor's, and stays."""
        known = {student.id: student for student in self.students}
        for student_id, name in names.items():
            student = known.get(student_id) or api.Student(id=student_id)
            if not (student.first_name or student.last_name):
                first, _, last = name.rpartition(" ")
                student.first_name, student.last_name = first or None, last or None
            self.db.add(student)
        self.save()


def sqlite_file(coursedir: CourseDirectory) -> str | None:
    """None if a server has the gradebook."""
    url = make_url(coursedir.db_url)
    return url.database if url.get_backend_name() == "sqlite" else None


@contextmanager
def open_gradebook(coursedir: CourseDirectory) -> Iterator[Gradebook]:
    # nbgrader stamps a new gradebook by running `alembic`, which it looks for on PATH.
    scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if scripts not in path.split(os.pathsep):
        os.environ["PATH"] = f"{scripts}{os.pathsep}{path}"
    if not (log := logging.getLogger("tornado.application")).handlers:
        log.addHandler(logging.NullHandler())  # nbgrader prints a traceback before it raises
    try:
        with Gradebook(coursedir.db_url, coursedir.course_id) as gradebook:
            yield gradebook
    except (DBAPIError, api.InvalidEntry) as error:
        cause = getattr(error, "orig", error)
        raise ClinicError(f"The gradebook cannot be read or written: {cause}") from error
