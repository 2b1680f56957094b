"""Which of a student's files are read, and which version of a notebook counts."""

from nbformat import writes
from nbformat.v4 import new_code_cell, new_notebook

from torchclinic.grading.master import Master
from torchclinic.grading.options import Settings
from torchclinic.grading.submission import Assignment, Files, grade_submission, read_files


def homework(answer, *extra):
    cells = [new_code_cell(answer), new_code_cell("assert x == 1"), *map(new_code_cell, extra)]
    cells[0].metadata.nbgrader = {"grade_id": "answer", "solution": True}
    cells[1].metadata.nbgrader = {"grade_id": "test", "grade": True, "points": 1}
    return new_notebook(cells=cells)


def graded(notebooks, **others):
    content = {f"{name}.ipynb": writes(notebook).encode() for name, notebook in notebooks.items()}
    assignment = Assignment("hw", 1, [Master("hw", homework("x = None"))])
    return grade_submission(assignment, Files(content | others), Settings())["hw"]


def test_the_best_version_counts_however_many_there_are_and_whatever_they_did():
    spoil = "import os; os.remove('data')"
    versions = {f"old{n}": homework(f"x = -{n}", spoil) for n in range(6)}
    result = graded(versions | {"last": homework("x = len(open('data').read())")}, data=b"1")
    assert result.score == 1
    assert "7 versions that were run, last.ipynb scored highest" in result.notes[0]


def test_other_notebooks_lie_beside_it_and_nothing_runs_after_full_marks():
    helper = new_notebook(cells=[new_code_cell("x = 1")])
    result = graded({"old": homework("x = 2", "1"), "hw": homework("%run h.ipynb"), "h": helper})
    assert (result.score, result.notes[0]) == (1, "Of 2 versions, hw.ipynb was graded.")


def test_only_fetched_pages_are_passed_over_in_silence(tmp_path):
    for name in ("feedback/2026/hw.html", "feedback/loop.py", "d/" * 21 + "x"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    files = read_files(tmp_path)
    assert list(files.content) == ["feedback/loop.py"]
    assert "20 folders deep" in files.notes[0]
