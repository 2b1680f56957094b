"""The ids and metadata that a case's cells are given."""

import hashlib
from typing import Any

FORMAT = 1  # of the `torchclinic` entry in a notebook's metadata
KERNEL = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
PASSING = "torchclinic-passing"  # in the metadata of an output that is not to be kept
FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}}  # only the first line shows


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:12]


def check_id(case_id: str) -> str:
    """The cell id and nbgrader grade_id of a case's test. Its answer cell has the case's id."""
    return f"check-{case_id}"


def story_id(case_id: str) -> str:
    return f"story-{case_id}"


def example_id(case_id: str) -> str:
    return f"try-{case_id}"


def answer_marks(case_id: str) -> dict[str, Any]:
    return _for_nbgrader(case_id, solution=True)


def example_marks() -> dict[str, Any]:
    return {"tags": ["raises-exception"]}


def test_marks(case_id: str, points: float) -> dict[str, Any]:
    marks = _for_nbgrader(check_id(case_id), grade=True, locked=True, points=points)
    return {**marks, **example_marks(), "editable": False}


def _for_nbgrader(grade_id: str, **marks: Any) -> dict[str, Any]:
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    entry = {"schema_version": 3, "grade_id": grade_id, **plain, **marks}
    return {"deletable": False, "nbgrader": entry}
