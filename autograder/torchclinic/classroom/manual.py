"""A manual score belongs to the work and the points that it was given for.

The gradebook holds only the scores that still apply, so that nbgrader's own tools add up the same.
The others are set aside here, and return if their work does.
"""

import hashlib
import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from nbformat import from_dict

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_or_refuse
from torchclinic.classroom.nbgraderio.gradebook import GradeRow
from torchclinic.files import write_json
from torchclinic.grading.grade import Graded
from torchclinic.grading.master import Master
from torchclinic.notebookio.cells import grade_id, marked_as


def answer_cells(master: Master) -> Iterator[tuple[str, list[str]]]:
    """The grade_id of each graded cell, with those of the answers that it grades."""
    answers, are_graded = list[str](), False
    for cell in master.notebook.cells:
        name = str(grade_id(cell))
        if marked_as(cell, "task") or marked_as(cell, "grade") and marked_as(cell, "solution"):
            yield name, [name] if are_graded else [*answers, name]
        elif marked_as(cell, "solution"):
            answers, are_graded = [name] if are_graded else [*answers, name], False
        elif marked_as(cell, "grade"):
            are_graded = True
            yield name, answers


def digests_of_work(master: Master, graded: Graded) -> dict[str, str]:
    """For each graded cell, a digest of what a person sees who scores it in the Formgrader."""
    cells = from_dict(graded.notebook).cells
    places = {grade_id(cell): place for place, cell in enumerate(cells)}
    answers, found = dict(answer_cells(master)), {}
    for case in graded.cases:
        work = [cells[places[name]] for name in answers[case.grade_id] if name in places]
        if marked_as(cells[places[case.grade_id]], "task"):  # it may be about any of them
            work = cells
        elif case.grade_id in answers[case.grade_id]:  # an essay may go on in further cells
            work += takewhile(lambda c: not grade_id(c), cells[places[case.grade_id] + 1 :])
        seen = [case.status, case.score / (case.max_score or 1), [cell.source for cell in work]]
        found[case.grade_id] = hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:32]
    return found


def work_of(entry: dict[str, Any], grade: GradeRow) -> dict[str, Any]:
    """What a result in the ledger says of the work behind a grade."""
    cases = entry["notebooks"].get(grade.notebook.name, {}).get("cases", [])
    case: dict[str, Any] = next((case for case in cases if case["grade_id"] == grade.name), {})
    return {
        "submission": entry["basis"]["submission"],
        "answer": case.get("work"),
        "passed": case.get("status") == "passed",
    }


def is_same_work(a: dict[str, Any], b: dict[str, Any]) -> bool:
    return a["submission"] == b["submission"] or a["answer"] == b["answer"] is not None


class SetAsideScores:
    """The scores that are set aside for one submission. The caller commits the gradebook."""

    def __init__(self, folder: ClassFolder, assignment: str, student: str) -> None:
        self._path = folder.state / "set-aside" / assignment / f"{student}.json"
        self._scores: list[dict[str, Any]] = read_or_refuse(self._path).get("scores", [])
        self._saved = list(self._scores)

    def earlier(self, grade: GradeRow) -> list[dict[str, Any]]:
        """The latest is last."""
        return [s for s in self._scores if s["cell"] == [grade.notebook.name, grade.name]]

    def set_aside(self, grade: GradeRow, work: dict[str, Any]) -> None:
        if grade.manual_score is None and grade.extra_credit is None:
            return
        given = {"score": grade.manual_score, "extra_credit": grade.extra_credit}
        cell = [grade.notebook.name, grade.name]
        self._scores.append({"cell": cell, "work": work, "points": grade.cell.max_score, **given})
        self.save()
        grade.manual_score = grade.extra_credit = None
        grade.needs_manual_grade = True

    def bring_back(self, grade: GradeRow, work: dict[str, Any]) -> None:
        """Call `save` once the gradebook has the score."""
        if grade.manual_score is not None or grade.extra_credit is not None:
            return
        fitting = [s for s in self.earlier(grade) if is_same_work(s["work"], work)]
        points = grade.cell.max_score
        if fitting and can_rescale(fitting[-1]["points"], points):
            given = fitting[-1]
            grade.manual_score = rescaled(given["score"], given["points"], points)
            grade.extra_credit, grade.needs_manual_grade = given["extra_credit"], False
            self._scores = [score for score in self._scores if score not in fitting]

    def needs_a_look(self, grade: GradeRow, work: dict[str, Any]) -> bool:
        """Not where part of the points were given for a wrong answer that is now right."""
        if not (earlier := self.earlier(grade)) or not grade.cell.max_score:
            return False
        last = earlier[-1]
        is_mended = work["passed"] and not last["work"]["passed"]
        return not is_mended or bool(last["extra_credit"]) or (last["score"] or 0) > last["points"]

    def save(self) -> None:
        if self._scores != self._saved:
            write_json(self._path, {"format": FORMAT, "scores": self._scores})
            self._saved = list(self._scores)


def can_rescale(old: float, new: float) -> bool:
    return old == new or 0 not in (old, new)


def rescaled(score: float | None, old: float, new: float) -> float | None:
    return score if score is None or old == new else score * new / old
