"""A manual score belongs to the work and the points that it was given for."""

from pathlib import Path

import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from nbgrader.api import Gradebook

from tests.classes import START, exported, grade, hand_in, new_class, run, score_by_hand
from tests.notebooks import FIRST, SECOND, blank, cell, save, solved

TEST = f"check-{FIRST}"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    return new_class(tmp_path / "class", monkeypatch)


def wrong(divisor=256):
    notebook = solved()
    cell(notebook, FIRST).source = f"def to_fractions(pixels):\n    return pixels / {divisor}"
    return notebook


def regraded(capsys, notebook=None, assignment=START):
    """Ann's final mark, which nbgrader's own sum must equal, and the changes that are listed."""
    if notebook:
        hand_in("ann", notebook, assignment)
    changes = [(c["case"], c["before"], c["after"]) for c in grade(capsys)["changes"]]
    if not (score := exported(capsys)["ann"]["score"]):
        return None, changes
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        stored = gradebook.find_submission(assignment, "ann")
        assert stored.score - stored.late_submission_penalty == float(score)
    return float(score), changes


def test_it_stays_with_its_answer(capsys):
    regraded(capsys, wrong())
    score_by_hand("ann", TEST, 0.5)
    assert regraded(capsys) == (2.5, [(FIRST, 0, 0.5)])
    cell(elsewhere := wrong(), SECOND).source = cell(blank(), SECOND).source
    assert regraded(capsys, elsewhere) == (1.5, [(SECOND, 1, 0)])
    assert regraded(capsys, solved()) == (3, [(FIRST, 0.5, 1), (SECOND, 0, 1)])
    assert regraded(capsys, wrong()) == (2.5, [(FIRST, 1, 0.5)])

    assert regraded(capsys, wrong(257)) == (None, [(FIRST, 0.5, 0), (None, 2.5, None)])
    assert "changed since you gave 0.5 of 1" in run(capsys, "grade", "--force")
    score_by_hand("ann", TEST, None)
    assert regraded(capsys) == (2, [(None, None, 2)])


def test_a_deduction_is_not_lifted_by_an_edit(capsys):
    regraded(capsys, solved())
    score_by_hand("ann", TEST, 0)
    cell(edited := solved(), FIRST).source += "\n# mine"
    assert regraded(capsys, edited)[0] is None


def test_it_keeps_its_share_of_the_points_and_pays_the_penalty(capsys):
    hand_in("ann", wrong()).with_name("timestamp.txt").write_bytes(b"2026-03-02 00:00:00 UTC")
    run(capsys, "due", "00", "2026-03-01T00:00Z", "--penalty", "zero")
    grade(capsys)
    score_by_hand("ann", TEST, 1)
    assert regraded(capsys) == (0, [])
    run(capsys, "due", "00", "2026-03-03")
    assert regraded(capsys) == (3, [(None, 0, 3)])
    run(capsys, "points", "00", FIRST, "3")
    assert regraded(capsys) == (5, [(FIRST, 1, 3)])
    run(capsys, "points", "00", FIRST, "0")
    assert regraded(capsys) == (2, [(FIRST, 3, 0)])
    run(capsys, "points", "00", FIRST, "2")
    assert regraded(capsys) == (4, [(FIRST, 0, 2)])
    run(capsys, "points", "00", FIRST, "8")
    score_by_hand("ann", TEST, 6)  # of the new points, before the regrade
    assert regraded(capsys) == (8, [(FIRST, 2, 6)])


def test_an_essay_is_held_once_it_is_rewritten_or_continued(capsys):
    marks = {"grade": True, "solution": True, "locked": False, "points": 5, "grade_id": "essay"}
    essay = new_markdown_cell("Because.", metadata={"nbgrader": {**marks, "schema_version": 3}})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = new_notebook(cells=[essay], metadata={"kernelspec": kernel})
    Path("source/hw").mkdir()
    save(notebook, Path("source/hw/hw.ipynb"))
    assert regraded(capsys, notebook, "hw")[0] is None
    score_by_hand("ann", "essay", 4, "hw")
    notebook.cells.insert(0, new_markdown_cell("By Ann"))
    assert regraded(capsys, notebook, "hw")[0] == 4
    notebook.cells.append(new_markdown_cell("And also."))
    assert regraded(capsys, notebook, "hw")[0] is None
    score_by_hand("ann", "essay", 4, "hw")
    assert regraded(capsys, None, "hw")[0] == 4
