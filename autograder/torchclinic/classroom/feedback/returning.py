"""Writing an assignment's feedback into the class folder, and taking back what is stale."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchclinic.classroom.assignment import is_python
from torchclinic.classroom.feedback import moodle, pages
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.addresses import addresses, learn_addresses
from torchclinic.classroom.lms.templates import Template
from torchclinic.classroom.marks import UNGRADED, Mark
from torchclinic.files import mirror, write_atomically

_FOR_NBGRADER = ("timestamp.txt", "submission_secret.txt")  # its `release_feedback` reads these


@dataclass(frozen=True)
class FeedbackFiles:
    report: Path | None
    moodle_zip: Path | None


def write_feedback(folder: ClassFolder, assignment: str, marks: list[Mark]) -> FeedbackFiles:
    written = {mark.student: write_pages(folder, mark) for mark in marks if mark.status != UNGRADED}
    archive = moodle.feedback_zip(folder, assignment, written)
    return FeedbackFiles(
        _write_report(folder, assignment, marks), _replace(_zip(folder, assignment), archive)
    )


def write_pages(folder: ClassFolder, mark: Mark) -> dict[str, bytes]:
    notebooks = sorted(path.stem for path in folder.path("source", mark.assignment).glob("*.ipynb"))
    made = {f"{notebook}.html": pages.student_page(mark, notebook) for notebook in notebooks}
    target = folder.path("feedback", mark.assignment, mark.student)
    for name, page in made.items():
        write_atomically(target / name, page)
    for name in _FOR_NBGRADER:
        mirror(folder.path("submitted", mark.assignment, mark.student) / name, target / name)
    return made


def withdraw_stale(
    folder: ClassFolder, assignment: str, marks: list[Mark], *, is_whole_class: bool
) -> None:
    """A page stays only if it bears the stamp of its student's mark as that is now."""
    stamps = {mark.student: pages.stamp(mark) for mark in marks}
    students = folder.students(assignment, "feedback") if is_whole_class else list(stamps)
    for student in students if students and is_python(folder, assignment) else []:
        stamp = stamps.get(student)
        if any(not stamp or stamp not in _head(p) for p in _pages(folder, assignment, student)):
            withdraw(folder, assignment, student)
    if is_whole_class and _report(folder, assignment).exists():
        _write_report(folder, assignment, marks)


def withdraw(folder: ClassFolder, assignment: str, student: str) -> None:
    """The instructor's own files in the student's folder stay."""
    if found := _pages(folder, assignment, student):
        target = folder.path("feedback", assignment, student)
        for path in (_zip(folder, assignment), *found, *(target / name for name in _FOR_NBGRADER)):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            target.rmdir()  # or nbgrader would take the feedback for done


def readdress(folder: ClassFolder, assignment: str, worksheet: Template) -> list[str]:
    """Learns from Moodle's worksheet whose number is whose, and takes back a zip that erred."""
    before = addresses(folder, assignment)[0]
    learn_addresses(folder, assignment, worksheet)
    if addresses(folder, assignment)[0] == before or not _zip(folder, assignment).exists():
        return []
    _zip(folder, assignment).unlink()
    return [
        f"By this worksheet, the feedback zip of {assignment} was addressed wrongly, and it is "
        "deleted. Run `torchclinic class feedback` for a new one."
    ]


def _pages(folder: ClassFolder, assignment: str, student: str) -> list[Path]:
    """Ours, and nbgrader's, which have a notebook's name and show its hidden tests."""
    source = folder.path("source", assignment)
    return [
        path
        for path in folder.path("feedback", assignment, student).glob("*.html")
        if (source / f"{path.stem}.ipynb").exists() or pages.SIGNATURE in _head(path)
    ]


def _head(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(500)


def _report(folder: ClassFolder, assignment: str) -> Path:
    return folder.root / "reports" / f"{assignment}.html"


def _zip(folder: ClassFolder, assignment: str) -> Path:
    return folder.root / "reports" / f"{assignment}-moodle-feedback.zip"


def _write_report(folder: ClassFolder, assignment: str, marks: list[Mark]) -> Path | None:
    is_any_graded = any(mark.status != UNGRADED for mark in marks)
    page = pages.class_page(assignment, marks) if is_any_graded else None
    return _replace(_report(folder, assignment), page)


def _replace(path: Path, content: bytes | None) -> Path | None:
    if content is None:
        path.unlink(missing_ok=True)
        return None
    write_atomically(path, content)
    return path
