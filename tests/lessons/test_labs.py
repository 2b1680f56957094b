"""The labs' frame, and each lab for real. Those download their models, and so are slow tests."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.trials import chapter_source, source_of
from torchclinic.authoring.source import CaseBlock
from torchclinic.lessons import labs, once_written
from torchclinic.lessons.labs import earlier_answer, lab
from torchclinic.packs import COURSE

CASE = "laptop-gpu-sits-idle"


def lab_program(chapter, name):
    """The chapter's set-up cell and solutions, and then the lab of that name, switched on."""
    source = chapter_source(chapter)
    cells = [c for p in source.parts for c in (p.uses if isinstance(p, CaseBlock) else [p])]
    [code] = [cell.text for cell in cells if "@lab(" in cell.text and f"def {name}(" in cell.text]
    solutions = [block.solution for block in source.cases]
    return "\n\n".join([source.setup, *solutions, code.replace("run=False", "run=True")])


def printed_by(program):
    Path("lab.py").write_text(program, encoding="utf-8")
    done = subprocess.run([sys.executable, "lab.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def save_answer(case_id, code):
    """Into the learner's copy of its chapter, in this folder."""
    path = COURSE.notebooks / f"{source_of(case_id)[0].stem}.ipynb"
    notebook = json.loads(path.read_bytes())
    next(cell for cell in notebook["cells"] if cell["id"] == case_id)["source"] = code
    Path(path.name).write_text(json.dumps(notebook), encoding="utf-8")


@pytest.mark.parametrize(
    ("asked", "graded", "runs"), [(False, "", False), (True, "", True), (True, "autograde", False)]
)
def test_a_lab_runs_only_when_asked_and_never_in_grading(asked, graded, runs, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", graded)
    ran = []
    lab(run=asked)(lambda: ran.append(True))
    assert bool(ran) == runs


def test_a_labs_own_error_is_not_blamed_on_the_network():
    with pytest.raises(FileNotFoundError):
        lab(run=True)(Path("missing").read_text)


def test_a_lab_without_a_network_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = (
        "from torchclinic.lessons.labs import lab\n"
        "from transformers import AutoConfig\n"
        "lab(run=True)(lambda: AutoConfig.from_pretrained('distilbert/distilgpt2'))"
    )
    assert "needs a network" in printed_by(program)


def test_an_earlier_answer_is_the_learners_own_if_it_passes(capsys):
    save_answer(CASE, source_of(CASE)[1].solution + "\npick_device.mine = True")
    assert earlier_answer(CASE).mine
    assert "is at work here" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "is not in this folder"),
        ("def pick_device(): return 'cpu'", "does not pass"),
        ("pick_device = from_another_cell", "NameError"),
    ],
)
def test_otherwise_it_is_the_courses_and_says_why(code, cause, capsys, monkeypatch):
    if code:
        save_answer(CASE, code)
    assert labs.judge(CASE, earlier_answer(CASE)).passed
    assert cause in capsys.readouterr().out

    monkeypatch.setattr(labs, "solution_code", lambda id: None)  # as in a class's wheel
    with once_written():
        earlier_answer(CASE)
    assert cause in (said := capsys.readouterr().out) and "Solve it there" in said


@pytest.mark.slow
def test_the_learners_gpt_runs_distilgpt2():
    save_answer("build-gpt", source_of("build-gpt")[1].solution)
    printed = printed_by(lab_program("generation", "distilgpt2"))
    assert "Your answer to build-gpt in 19_language.ipynb is at work here" in printed
    assert float(printed.partition("the reference's logits:")[2].split()[0]) < 0.001
    assert printed.count("are the reference's: True") == 3
    assert len(printed.partition("\nThe best way to learn is")[2].split()) > 10


@pytest.mark.slow
def test_the_pretrained_resnet_beats_one_from_scratch():
    printed = printed_by(lab_program("finetuning", "resnet18"))
    tuned, scratch = map(int, re.findall(r"(\d+)% of 40 held-out", printed))
    assert tuned >= 80 and tuned > scratch


@pytest.mark.slow
def test_lora_lowers_the_perplexity_of_distilgpt2():
    printed = printed_by(lab_program("finetuning", "distilgpt2"))
    before, after = map(float, re.findall(r"perplexity ([\d.]+)", printed))
    assert after < 0.9 * before and before < 100
    assert "training 589,824 numbers" in printed and printed.count("The door opened, and") == 2
