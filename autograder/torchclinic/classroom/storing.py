"""Putting a result where nbgrader looks for it: `autograded/` and the gradebook."""

from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.ledger import Ledger, LedgerEntry
from torchclinic.classroom.manual import SetAsideScores, is_same_work, work_of
from torchclinic.classroom.nbgraderio.gradebook import Gradebook, SubmittedNotebookRow
from torchclinic.classroom.times import TIMESTAMP
from torchclinic.files import mirror, write_json
from torchclinic.grading.grade import Graded


def replace_result(
    folder: ClassFolder,
    gradebook: Gradebook,
    assignment: str,
    student: str,
    graded: dict[str, Graded],
    entry: LedgerEntry,
) -> None:
    """In an order that is safe to stop and repeat: no manual score ever stands beside new work."""
    ledger = Ledger(folder, assignment)
    old = ledger.read(student)
    if old and old["basis"]["submission"] != entry["basis"]["submission"]:
        submission = gradebook.submission(assignment, student)
        aside = SetAsideScores(folder, assignment, student)
        for grade in (grade for notebook in submission.notebooks for grade in notebook.grades):
            if not is_same_work(work_of(old, grade), work_of(entry, grade)):
                aside.set_aside(grade, work_of(old, grade))
        submission.timestamp = None
        gradebook.save()
    elif old:
        entry = {**entry, "first_seen": old["first_seen"]}
    target = folder.path("autograded", assignment, student)
    for name, result in graded.items():
        write_json(target / f"{name}.ipynb", result.notebook)
    mirror(folder.path("submitted", assignment, student) / TIMESTAMP, target / TIMESTAMP)
    ledger.write(student, entry)
    copy_to_gradebook(folder, gradebook, assignment, student, entry)


def copy_to_gradebook(
    folder: ClassFolder, gradebook: Gradebook, assignment: str, student: str, entry: LedgerEntry
) -> None:
    """Copying a result again changes nothing."""
    aside = SetAsideScores(folder, assignment, student)
    with gradebook.editing(assignment, student) as submission:
        for notebook in submission.notebooks:
            _copy_notebook(notebook, entry, aside)
    aside.save()
    if not entry["is_recorded"]:
        Ledger(folder, assignment).write(student, {**entry, "is_recorded": True})


def _copy_notebook(
    notebook: SubmittedNotebookRow, entry: LedgerEntry, aside: SetAsideScores
) -> None:
    result = entry["notebooks"][notebook.name]
    cases = {case["grade_id"]: case for case in result["cases"]}
    for grade in notebook.grades:
        case, work = cases[grade.name], work_of(entry, grade)
        grade.auto_score = None if case["status"] == "manual" else case["score"]
        aside.bring_back(grade, work)
        if grade.manual_score is None:
            is_unresolved = grade.needs_manual_grade and aside.needs_a_look(grade, work)
            grade.needs_manual_grade = grade.auto_score is None or is_unresolved
    for comment in notebook.comments:
        comment.auto_comment = "No response." if comment.name in result["untouched"] else None
