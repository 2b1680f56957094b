"""`torchclinic class import`"""

from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from rich.progress import track

from torchclinic.classroom.deadlines import take_canvas_flags_as_current
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.intake import ImportSummary, import_download
from torchclinic.classroom.roll import roll_call
from torchclinic.classroom.roster import Roster
from torchclinic.classroom.settling import settle
from torchclinic.cli.terminal import console, plain, say, table
from torchclinic.errors import ClinicError

_COLOURS = {"new": "green", "kept": "yellow", "refused": "red"}


def run(arguments: Namespace) -> int:
    folder = ClassFolder.find()
    [assignment] = folder.choose(arguments.assignment)
    err = console(stderr=True)
    bar = partial(
        track, description="Importing", console=err, transient=True, disable=not err.is_terminal
    )
    with folder.lock():
        imported = import_download(folder, assignment, arguments.path, bar)
        _show(folder, assignment, imported, arguments.path)
        for line in roll_call(folder, assignment):
            say(line)
        if imported.layout == "Canvas":
            take_canvas_flags_as_current(folder, assignment)
        if folder.students(assignment, "feedback"):  # the pages of work that was replaced must go
            settle(folder, assignment)
    return 0


def _show(folder: ClassFolder, assignment: str, imported: ImportSummary, path: Path) -> None:
    out, people = console(), Roster(folder).people
    rows = table("student", "name", "work", "note")
    for placed in imported.students:
        if placed.outcome != "unchanged" or placed.note:
            note = "; ".join(filter(None, ["late" * placed.is_late, placed.note]))
            outcome = plain(placed.outcome, _COLOURS.get(placed.outcome, ""))
            person = people.get(placed.student)
            name = (person and person.name) or placed.name
            rows.add_row(plain(placed.student), plain(name), outcome, plain(note))
    if rows.row_count:
        out.print(rows)
    for label, reason in imported.skipped:
        out.print(plain(f"Not placed: {label}: {reason}.".replace("\n", " ")), soft_wrap=True)
    for student, other in imported.misplaced.items():
        place = folder.path("submitted", assignment, student).relative_to(folder.root)
        advice = f"Not in this download: {place} is work for {other}. Move it away, or it scores 0."
        out.print(plain(advice, "yellow"), soft_wrap=True)

    counts = Counter(placed.outcome for placed in imported.students)
    if not counts.keys() - {"refused"}:
        raise ClinicError(
            f"Nothing in {path} could be placed. Give a download from Canvas, Moodle, Blackboard "
            "or Brightspace, or a folder that holds STUDENT/*.ipynb or STUDENT.ipynb."
        )
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    out.print(plain(f"{assignment}, from {imported.layout}: {summary}.", "bold"))
    if imported.layout == "plain folders" and counts["new"]:
        say("No LMS's layout was recognised, so each folder's or file's name stands for a student.")
    for note in imported.notes:
        say(note)
    if counts["new"] or counts["replaced"]:
        out.print(plain(f"Next: torchclinic class grade {assignment}"))
