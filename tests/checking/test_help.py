"""Builds' requirements, and the help that a learner has inside the notebook."""

import sys

import pytest
import torch
import torch.nn.functional as F
from IPython.core.interactiveshell import InteractiveShell

from tests.notebooks import FIRST, SECOND
from tests.trials import source_of
from torchclinic import check, hint, progress, solution, starter
from torchclinic.authoring import workspace
from torchclinic.checking import Case, Mistake, judge, views
from torchclinic.checking.answers import solution_code, starter_code
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.progress import CaseProgress, ProgressFolder
from torchclinic.packs import COURSE


def test_requirements_are_ticked_diagnosed_or_not_reached(monkeypatch):
    steps = {f"Takes {n}.": lambda answer, trial, n=n: answer(n) for n in range(3)}
    fields = {"title": "", "difficulty": 1, "minutes": 1, "hints": (), "why": ""}
    case = Case(check=Requirements(steps), **fields)
    monkeypatch.setattr(judge, "load_case", lambda case_id: case)

    def partly(n):
        if n:
            raise NotImplementedError

    verdict = judge.judge("any", partly)
    assert (case.kind, verdict.mistake.code) == ("build", "not-written")
    assert "✓ Takes 0.\n  ✗ Takes 1.\n  ○ Takes 2." in views.failure(verdict).text
    assert views.diagnosis_of(verdict, verdict.mistake).requirement == "Takes 1."
    assert judge.judge("any", print).requirements_met == 3


@pytest.mark.parametrize("thing", [torch.nn.Softmax, F.softmax, torch.softmax])
def test_ready_made_work_is_seen_under_any_name(thing):
    alias, x = torch.nn.Softmax(0), torch.ones(2)
    with by_hand({"it": thing}):
        x.exp() / x.exp().sum()
    with pytest.raises(Mistake, match="hands the work to `it`"), by_hand({"it": thing}):
        alias(x)


def test_every_starter_and_solution_can_be_shown():
    for case_id in COURSE.case_files():
        block = source_of(case_id)[1]
        assert (starter_code(case_id), solution_code(case_id)) == (block.starter, block.solution)


def test_hints_lead_to_the_solution_and_the_starter_begins_again(tmp_path, capsys, monkeypatch):
    hint(FIRST, 1)
    hint(FIRST)
    assert "Hint 2 of" in capsys.readouterr().out
    hint(FIRST)
    assert f'solution("{FIRST}")' in "".join(capsys.readouterr().out.split())
    solution(FIRST)
    assert "pixels.to(torch.float32) / 255" in capsys.readouterr().out
    check(FIRST, lambda pixels: pixels / 255)
    starter(FIRST)
    assert "astype(" in capsys.readouterr().out
    assert ProgressFolder(tmp_path).get(FIRST) == CaseProgress()
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    solution(FIRST)
    assert capsys.readouterr().out == ""


def test_the_course_goes_on_from_the_chapter_last_worked_on(tmp_path, capsys):
    workspace.update(tmp_path)
    assert workspace.notebook_to_open(tmp_path).stem == "00_start"
    hint(SECOND)
    with pytest.raises(AssertionError):
        check(COURSE.chapters[2].cases[3].id, None)
    progress()
    assert "in `02_autograd.ipynb`" in capsys.readouterr().out
    assert workspace.notebook_to_open(tmp_path).stem == "02_autograd"


def test_a_syntax_error_is_reported_with_its_line(request, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance()
    request.addfinalizer(InteractiveShell.clear_instance)
    shell.run_cell("from torchclinic import check")
    shell.run_cell("def to_fractions(pixels):\n    return pixels / / 255")
    said = str(shell.run_cell(f"check({FIRST!r}, to_fractions)").error_in_exec)
    assert "Python cannot read" in said and "line 2" in said and "/ / 255" in said
    shell.run_cell("def to_fractions(pixels):\n    return pixels / 255")
    shell.run_cell("def to_fractions(pixels:")
    assert shell.run_cell(f"check({FIRST!r}, to_fractions)").success
