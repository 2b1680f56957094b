"""The stored result of each submission, with what it was based on. The gradebook follows it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from torchclinic.classroom.exams.stored import Exam
from torchclinic.classroom.folder import FORMAT, ClassFolder, read_stored
from torchclinic.classroom.manual import digests_of_work
from torchclinic.classroom.times import in_utc
from torchclinic.files import write_json
from torchclinic.grading.fingerprint import fingerprint
from torchclinic.grading.grade import Graded
from torchclinic.grading.options import Settings
from torchclinic.grading.submission import Assignment, Files, read_files
from torchclinic.notebookio.cells import grade_id

LedgerEntry = dict[str, Any]
_REASONS = {
    "submission": "the submission changed",
    "points": "the points or the set of cases changed",
    "tests": "the assignment's tests or files changed",
    "seed": "the seed changed",
    "checks": "the checks changed: Torch Clinic or torch was updated",
}


def _digest(value: object, files: Mapping[str, bytes] | None = None) -> str:
    contents = {name: hashlib.sha256(data).hexdigest() for name, data in (files or {}).items()}
    return hashlib.sha256(json.dumps([value, contents], sort_keys=True).encode()).hexdigest()[:32]


def _now() -> str:
    return str(in_utc(datetime.now()))


def shared_basis(assignment: Assignment) -> dict[str, str]:
    """What every mark of an assignment depends on."""
    masters = assignment.masters
    points = [(grade_id(c), c.metadata.nbgrader.points) for m in masters for c in m.graded_cells]
    code = [m.source(c) for m in masters for c in m.notebook.cells if c.cell_type == "code"]
    return {
        "points": _digest(points),
        "tests": _digest([code, [master.name for master in masters]], assignment.files),
        "seed": _digest(assignment.seed),
        "checks": fingerprint(),
    }


def basis_of(shared: dict[str, str], files: Files) -> dict[str, str]:
    return {**shared, "submission": _digest(files.notes, files.content)}


def differences(entry: LedgerEntry, basis: dict[str, str]) -> list[str]:
    found = {part: why for part, why in _REASONS.items() if entry["basis"].get(part) != basis[part]}
    if "points" in found and "tests" in found:  # `points` and `drop` change the code too
        del found["tests"]
        found["points"] = "the assignment's points, cases or tests changed"
    return list(found.values())


def has_more_room(entry: LedgerEntry, settings: Settings) -> bool:
    """Whether it met a limit that has since been raised."""
    is_raised = settings.timeout > entry["timeout"] or settings.memory > entry["memory"]
    return is_raised and any(result["met_a_limit"] for result in entry["notebooks"].values())


def new_entry(
    assignment: Assignment,
    graded: dict[str, Graded],
    basis: dict[str, str],
    settings: Settings,
    why: str,
) -> LedgerEntry:
    notebooks = {}
    for master in assignment.masters:
        result = graded[master.name]
        work = digests_of_work(master, result)
        notebooks[master.name] = {
            "notes": result.notes,
            "cases": [{**asdict(case), "work": work[case.grade_id]} for case in result.cases],
            "untouched": result.untouched,
            "met_a_limit": result.met_a_limit,
        }
    return {
        "format": FORMAT,
        "basis": basis,
        "why": why,
        "first_seen": _now(),  # the work was handed in no later
        "timeout": settings.timeout,
        "memory": settings.memory,
        "is_recorded": False,
        "notebooks": notebooks,
    }


class Ledger:
    def __init__(self, folder: ClassFolder, assignment: str) -> None:
        self._folder, self._assignment = folder, assignment
        self._results = folder.state / "results" / assignment
        self.exam = Exam.of(folder, assignment)

    def basis(self, student: str, shared: dict[str, str], files: Files) -> dict[str, str]:
        """In an exam, the tests are those of the student's own paper."""
        own = {"tests": _digest([shared["tests"], self.exam.digest(student)])} if self.exam else {}
        return basis_of(shared | own, files)

    def read(self, student: str) -> LedgerEntry | None:
        stored = read_stored(self._results / f"{student}.json")
        return stored and {"why": "it was graded again", "first_seen": _now(), **stored}

    def write(self, student: str, entry: LedgerEntry) -> None:
        write_json(self._results / f"{student}.json", entry)

    def current(self, student: str, shared: dict[str, str]) -> LedgerEntry | None:
        """The result, if it is that of the submission and the assignment as they are now."""
        if not (entry := self.read(student)) or not entry["is_recorded"]:
            return None
        try:
            files = read_files(self._folder.path("submitted", self._assignment, student))
        except OSError:  # grading says why
            return None
        return None if differences(entry, self.basis(student, shared, files)) else entry
