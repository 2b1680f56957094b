"""`torchclinic class feedback`"""

import os
from argparse import Namespace

from torchclinic.classroom.feedback.moodle import left_out
from torchclinic.classroom.feedback.returning import write_feedback
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.addresses import learn_addresses
from torchclinic.classroom.lms.templates import read_template
from torchclinic.cli.terminal import console, plain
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
        worksheet = read_template(arguments.template)
        if not [name for name in names if learn_addresses(folder, name, worksheet)]:
            raise ClinicError(
                f"{arguments.template} is not Moodle's grading worksheet for {' or '.join(names)}."
            )

    def say(text: str, *, stderr: bool = False) -> None:
        console(stderr=stderr).print(plain(text), soft_wrap=True)

    status = 0
    for name in names:
        done = write_feedback(folder, name)
        if done.report:
            place = os.path.relpath(folder.path("feedback", name, "STUDENT"))
            count = len(done.marks)
            say(f"{name}: feedback for {count} student{'s' * (count != 1)} is in {place}")
            say(f"  Your report: {os.path.relpath(done.report)}")
        if done.moodle_zip:
            say(f"  To upload to Moodle: {os.path.relpath(done.moodle_zip)}")
        for sentence in left_out(folder, name, [mark.student for mark in done.marks]):
            say(f"  {sentence}")
        if open_ := [m.student for m in done.marks if any(c.needs_manual_grade for c in m.cases)]:
            say(f"  Marked as not final, as an answer awaits your grade: {', '.join(open_)}")
        if done.ungraded:
            status = 1
            say(
                f"{name}: no page for {', '.join(done.ungraded)}: ungraded, or changed since "
                "grading. Run `torchclinic class grade`, then this command again.",
                stderr=True,
            )
    return status
