"""Showing what a change of dates does to an assignment's marks."""

from collections.abc import Iterator
from contextlib import contextmanager

from torchclinic.classroom.changes import ShownMarks
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.marks import UNTIMED, holds
from torchclinic.classroom.sentences import describe_change
from torchclinic.classroom.settling import settle
from torchclinic.cli.terminal import say


@contextmanager
def showing_effects(folder: ClassFolder, name: str) -> Iterator[None]:
    """The changes stay due, so that the next `class grade` has them all in its report."""
    with folder.lock():
        listed = ShownMarks(folder, name).changes(settle(folder, name))
        yield
        marks = settle(folder, name)
        changes = ShownMarks(folder, name).changes(marks)
    for change in changes:
        if change not in listed:
            say(describe_change(change))
    for line in holds([mark for mark in marks if mark.status == UNTIMED]):
        say(line, stderr=True)
