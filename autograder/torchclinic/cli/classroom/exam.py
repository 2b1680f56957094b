"""`torchclinic class exam`"""

from argparse import Namespace
from pathlib import Path

from torchclinic import packs
from torchclinic.classroom.enrolling import enrol
from torchclinic.classroom.exams.setting import Request, set_exam
from torchclinic.classroom.exams.stored import Exam
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.enrolment import read_enrolment
from torchclinic.classroom.naming import name_students
from torchclinic.classroom.roster import Roster
from torchclinic.cli.terminal import say
from torchclinic.errors import ClinicError


def run(arguments: Namespace) -> int:
    folder, name = ClassFolder.find(), arguments.name
    chapters = sorted({packs.find_chapter(number).stem for number in arguments.chapters})
    request = Request(chapters, arguments.pack, arguments.drills, arguments.faults)
    with folder.lock():
        roster = Roster(folder)
        before = list(roster.people.values())
        people = (
            _joining(folder, roster, arguments.roster) if arguments.roster else [*roster.people]
        )
        if not people:
            raise ClinicError("An exam needs the students. Give --roster FILE, or read a roster.")
        new, exam = set_exam(folder, name, request, people), Exam(folder, name)
        if arguments.roster:
            roster.save()
            name_students(folder, list(filter(folder.students, folder.assignments())), before)
    terms = exam.terms
    origin = ", ".join([*(stem[:2] for stem in terms.chapters), *terms.packs]) or "every chapter"
    say(
        f"{name}: new papers: {len(new)}, of {len(exam.takers())}. Programs in each: "
        f"{len(terms.profiles)}. Faults in each program: {len(terms.profiles[0])}, from {origin}."
    )
    say(f"Give each student their own file from exams/{name}/papers. Keep exams/{name}/keys.")
    return 0


def _joining(folder: ClassFolder, roster: Roster, path: Path) -> list[str]:
    """Those in the file. They join the class, and nobody else leaves it."""
    dropped = roster.dropped
    enrol(folder, roster, *read_enrolment(path))
    listed = list(roster.people)
    roster.replace(list(roster.everyone.by_id.values()), dropped - set(listed))
    return listed
