"""Gradescope's results.json. All its text is marked as plain, since it quotes the student."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torchclinic.grading.grade import Graded
from torchclinic.grading.results import CaseResult
from torchclinic.grading.score import all_missing
from torchclinic.grading.submission import Assignment
from torchclinic.notebookio.cells import grade_id, marked_as

_STOPPED = (
    "The autograder stopped before it finished, so this score is not a mark and may be too low. "
    "Tell your instructor: it may need more time or memory."
)
_PLAIN = {"output_format": "text", "test_output_format": "text", "test_name_format": "text"}


def automatic_points(assignment: Assignment) -> dict[tuple[str, str | None], float]:
    """By notebook and grade_id. What a person grades belongs in Gradescope's own rubric."""
    return {
        (master.name, grade_id(cell)): cell.metadata.nbgrader.get("points", 0)
        for master in assignment.masters
        for cell in master.graded_cells
        if not marked_as(cell, "solution") and not marked_as(cell, "task")
    }


def results(assignment: Assignment, graded: Mapping[str, Graded]) -> dict[str, Any]:
    automatic = automatic_points(assignment)
    tests: list[dict[str, Any]] = [
        {
            "name": f"{notebook}: {case.title}" if len(graded) > 1 else case.title,
            "score": case.score,
            "max_score": case.max_score,
            "status": "passed" if case.status == "passed" else "failed",
            "output": _storable(case.message),
            "visibility": "visible",
            "extra_data": {
                "id": case.id,
                "status": case.status,
                "mistakes": [_storable(mistake) for mistake in case.mistakes if mistake],
            },
        }
        for notebook, result in graded.items()
        for case in result.cases
        if (notebook, case.grade_id) in automatic
    ]
    passed = sum(test["status"] == "passed" for test in tests)
    notes = dict.fromkeys(note for result in graded.values() for note in result.notes)
    output = "\n".join([f"You solved {passed} of {len(tests)}.", *notes])
    score = round(sum(test["score"] for test in tests), 6)
    return {**_PLAIN, "score": score, "output": _storable(output), "tests": tests}


def so_far(assignment: Assignment, heard: Mapping[str, list[CaseResult]]) -> dict[str, Any]:
    """What stands if the grader is killed: the tests that had passed keep their points."""
    unrun = "The autograder stopped before this test."
    graded = {}
    for master in assignment.masters:
        cases = heard.get(master.name) or all_missing(master, unrun)
        cases = [replace(c, remarks=[unrun]) if c.status == "manual" else c for c in cases]
        graded[master.name] = Graded([_STOPPED], cases, {})
    return results(assignment, graded)


def failure() -> dict[str, Any]:
    output = "The autograder itself failed, so this 0 is not a mark. Tell your instructor."
    return {**_PLAIN, "score": 0, "output": output}


def _storable(text: str) -> str:
    """A strict JSON parser refuses half a surrogate pair, and a database may refuse a NUL."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", "\ufffd", text)
