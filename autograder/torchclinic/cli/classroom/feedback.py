"""`torchclinic class feedback`"""

import os
from argparse import Namespace

from torchclinic.classroom.feedback.moodle import left_out
from torchclinic.classroom.feedback.returning import write_feedback
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.addresses import learn_addresses
from torchclinic.classroom.lms.templates import read_template
from torchclinic.classroom.marks import UNGRADED, holds
from torchclinic.classroom.settling import settle
from torchclinic.cli.terminal import say
from torchclinic.errors import ClinicError


def run(arguments: Namespace) -> int:
    folder = ClassFolder.find()
    names = [name for name in folder.choose(arguments.assignment) if folder.students(name)]
    if not names:
        raise ClinicError(
            f"Nothing has been handed in for {arguments.assignment or 'any assignment'}. "
            "`torchclinic class import` takes submissions in."
        )

    if arguments.template:
        if len(names) > 1:
            raise ClinicError(f"A worksheet fits one assignment. Name one of: {', '.join(names)}.")
        if not learn_addresses(folder, names[0], read_template(arguments.template)):
            raise ClinicError(
                f"{arguments.template} is not Moodle's grading worksheet for {names[0]}."
            )

    status = 0
    for name in names:
        with folder.lock():
            marks = settle(folder, name)
            done = write_feedback(folder, name, marks)
        graded = [mark for mark in marks if mark.status != UNGRADED]
        if done.report:
            place = os.path.relpath(folder.path("feedback", name, "STUDENT"))
            count = len(graded)
            say(f"{name}: feedback for {count} student{'s' * (count != 1)} is in {place}")
            say(f"  Your report: {os.path.relpath(done.report)}")
        if done.moodle_zip:
            say(f"  To upload to Moodle: {os.path.relpath(done.moodle_zip)}")
            if not arguments.template:
                say("  If the work was handed in by groups, first run this again with --template.")
        for sentence in left_out(folder, name, [mark.student for mark in graded]):
            say(f"  {sentence}")
        for line in holds(graded):
            say(f"  Marked as not final. {line}")
        if ungraded := [mark for mark in marks if mark.status == UNGRADED]:
            status, who = 1, ", ".join(mark.student for mark in ungraded)
            say(f"{name}: no page for {who}: {ungraded[0].held}.", stderr=True)
    return status
