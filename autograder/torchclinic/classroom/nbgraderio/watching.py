"""Taking back a student's page when any program changes what it tells in the gradebook."""

from functools import cache
from pathlib import Path

from nbgrader.api import Assignment, BaseCell, Comment, Grade, SubmittedAssignment
from sqlalchemy import event
from sqlalchemy.orm import Session

from torchclinic.classroom.folder import ClassFolder


def watch_gradebooks() -> None:
    if not event.contains(Session, "before_flush", _withdraw_on_edit):
        event.listen(Session, "before_flush", _withdraw_on_edit)


def _withdraw_on_edit(session: Session, *_: object) -> None:
    """Called before any program that has loaded the class's settings writes to a gradebook."""
    for row in session.dirty:
        if not isinstance(row, Grade | Comment | SubmittedAssignment | BaseCell | Assignment):
            continue
        if not session.is_modified(row, include_collections=False):
            continue
        if folder := _class_of(session.get_bind().engine.url.database or ""):
            from torchclinic.classroom.feedback.returning import withdraw  # slow, and seldom needed

            name = row.name if isinstance(row, Assignment) else row.assignment.name
            is_everyone = isinstance(row, Assignment | BaseCell)
            for student in folder.students(name, "feedback") if is_everyone else [row.student.id]:
                withdraw(folder, name, student)


@cache
def _class_of(database: str) -> ClassFolder | None:
    return ClassFolder.around(Path(database).resolve())
