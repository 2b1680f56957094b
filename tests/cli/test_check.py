import json

import nbformat
import pytest

from tests.notebooks import blank, save
from torchclinic import course
from torchclinic.cli import main
from torchclinic.packs import COURSE

every_chapter = pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda c: c.stem)


def check_json(capsys, *arguments):
    status = main(["check", "--json", *map(str, arguments)])
    [notebook] = json.loads(capsys.readouterr().out)["notebooks"]
    return status, notebook


# Chapters 06 and 07 use the simulated device whichever one is chosen.
RUNS = [(chapter, "auto") for chapter in COURSE.chapters]
RUNS += [(chapter, "sim") for chapter in COURSE.chapters[1:6]]


@pytest.mark.parametrize(("chapter", "device"), RUNS, ids=lambda x: getattr(x, "stem", x))
def test_solution_scores_full_marks(chapter, device, capsys):
    path = COURSE.solutions / chapter.notebook.name
    status, result = check_json(capsys, path, "--device", device, "--timeout", 600, "--every-cell")
    assert [case for case in result["cases"] if case["status"] != "passed"] == []
    assert (status, result["chapter"], result["notes"]) == (0, chapter.name, [])
    assert result["score"] == result["max_score"] == sum(case.points for case in chapter.cases)


@every_chapter
def test_untouched_notebook_scores_nothing(chapter, capsys):
    status, result = check_json(capsys, chapter.notebook, "--timeout", 600, "--every-cell")
    assert (status, result["score"], result["notes"]) == (1, 0, [])
    assert {case["status"] for case in result["cases"]} == {"unattempted"}
    assert set(result["cases"][0]) >= {"id", "status", "score", "max_score", "message"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("", "empty"),
        ("print(1)", "not in the .ipynb format"),
        (json.dumps(blank())[:900], "cut short"),
        ('{"cells": [3]}', "cell 1 has no type"),
        ('{"a":' * 100_000, "nested too deeply"),
        (json.dumps(nbformat.v4.new_notebook()), "not a Torch Clinic chapter"),
        ('{"cells": [], "metadata": {"torchclinic": {"format": 99}}}', "newer"),
    ],
    ids=range(8),
)
def test_what_cannot_be_graded_is_named(content, cause, tmp_path, capsys):
    path = tmp_path / "x.ipynb"
    if content is not None:
        path.write_text(content, encoding="utf-8")
    assert main(["check", str(path)]) == 2
    said = capsys.readouterr().err
    assert cause in said and "x.ipynb" in said


def test_a_folder_skips_scratch_notebooks(tmp_path, capsys):
    save(nbformat.v4.new_notebook(), tmp_path / "Untitled.ipynb")
    assert main(["check", str(tmp_path)]) == 2
    assert "no Torch Clinic notebook" in capsys.readouterr().err
    save(blank(), tmp_path / "[bold]mine.ipynb", encoding="utf-16")
    assert main(["check", str(tmp_path)]) == 1
    assert "[bold]mine.ipynb: 0 of 3" in capsys.readouterr().out


def test_cases_lists_every_case(capsys):
    assert main(["cases", "--json"]) == 0
    cases = json.loads(capsys.readouterr().out)["cases"]
    files = list(course.PACKAGE.glob("cases/*/[!_]*.py"))
    assert len({case["id"] for case in cases}) == len(cases) == len(files)
    assert set(cases[0]) == {"id", "chapter", "title", "points", "backends"}
