"""Putting a result where nbgrader looks for it: `autograded/` and the gradebook."""

from nbgrader.api import Gradebook, MissingEntry, SubmittedAssignment

from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.ledger import Entry, Ledger
from torchclinic.classroom.manual import Shelf, is_same_work, work_of
from torchclinic.classroom.times import TIMESTAMP
from torchclinic.files import mirror, write_json
from torchclinic.grading.grade import Graded


def submission_of(gradebook: Gradebook, assignment: str, student: str) -> SubmittedAssignment:
    try:
        return gradebook.find_submission(assignment, student)
    except MissingEntry:
        gradebook.update_or_create_student(student)
        with gradebook.db.no_autoflush:  # SQLAlchemy would warn of half-made rows
            return gradebook.add_submission(assignment, student)


def replace_result(
    folder: ClassFolder,
    gradebook: Gradebook,
    assignment: str,
    student: str,
    graded: dict[str, Graded],
    entry: Entry,
) -> None:
    """In an order that is safe to stop and repeat: no manual score ever stands beside new work."""
    ledger = Ledger(folder, assignment)
    old = ledger.read(student)
    if old and old["basis"]["submission"] != entry["basis"]["submission"]:
        submission = submission_of(gradebook, assignment, student)
        shelf = Shelf(folder, assignment, student)
        for grade in (grade for notebook in submission.notebooks for grade in notebook.grades):
            if not is_same_work(work_of(old, grade), work_of(entry, grade)):
                shelf.set_aside(grade, work_of(old, grade))
        submission.timestamp = None
        gradebook.db.commit()
    elif old:
        entry = {**entry, "first_seen": old["first_seen"]}
    target = folder.path("autograded", assignment, student)
    for name, result in graded.items():
        write_json(target / f"{name}.ipynb", result.notebook)
    mirror(folder.path("submitted", assignment, student) / TIMESTAMP, target / TIMESTAMP)
    ledger.write(student, entry)
    record(folder, gradebook, assignment, student, entry)


def record(
    folder: ClassFolder, gradebook: Gradebook, assignment: str, student: str, entry: Entry
) -> None:
    """Recording a result again changes nothing."""
    shelf = Shelf(folder, assignment, student)
    for notebook in submission_of(gradebook, assignment, student).notebooks:
        result = entry["notebooks"][notebook.name]
        cases = {case["grade_id"]: case for case in result["cases"]}
        for grade in notebook.grades:
            case, work = cases[grade.name], work_of(entry, grade)
            grade.auto_score = None if case["status"] == "manual" else case["score"]
            shelf.bring_back(grade, work)
            if grade.manual_score is None:
                is_unresolved = grade.needs_manual_grade and shelf.needs_a_look(grade, work)
                grade.needs_manual_grade = grade.auto_score is None or is_unresolved
        for comment in notebook.comments:
            comment.auto_comment = "No response." if comment.name in result["untouched"] else None
    gradebook.db.commit()
    shelf.save()
    if not entry["is_recorded"]:
        Ledger(folder, assignment).write(student, {**entry, "is_recorded": True})
