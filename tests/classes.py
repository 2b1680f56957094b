"""Class folders for tests. The chapter is 00_start, whose copies `tests.notebooks` makes."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from bs4 import BeautifulSoup
from nbgrader.api import Gradebook

from tests.notebooks import save
from torchclinic.cli import main

START = "00_start"


@cache
def _first_class():
    """Making a class takes seconds, and nothing in one depends on where it is."""
    folder = tempfile.TemporaryDirectory()  # which lasts as long as the cache holds it
    assert main(["class", "init", f"{folder.name}/class", "--chapters", "00"]) == 0
    return folder


def new_class(root, monkeypatch):
    """Copy a new class to `root`, and change into it."""
    shutil.copytree(Path(_first_class().name, "class"), root, dirs_exist_ok=True)
    monkeypatch.chdir(root)
    return root


def hand_in(student, notebook, assignment=START, name=None, **options):
    folder = Path("submitted", student, assignment)
    folder.mkdir(parents=True, exist_ok=True)
    return save(notebook, folder / (name or f"{assignment}.ipynb"), **options)


def grade(capsys, *arguments, status=0):
    """The JSON report, with `by` added: each submission by its student."""
    capsys.readouterr()
    assert main(["class", "grade", "--json", *map(str, arguments)]) == status
    report = json.loads(capsys.readouterr().out)
    return {**report, "by": {each["student"]: each for each in report["submissions"]}}


def statuses(submission):
    return [case["status"] for case in submission["cases"]]


def nbgrader(*arguments):
    program = shutil.which("nbgrader", path=os.path.dirname(sys.executable))
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def run(capsys, *arguments, status=0):
    """What a class command printed, on both streams."""
    capsys.readouterr()
    assert main(["class", *map(str, arguments)]) == status
    return "".join(capsys.readouterr())


def exported(capsys):
    """The rows of the plain CSV, by student."""
    run(capsys, "export", "-o", "marks.csv")
    rows = csv.DictReader(Path("marks.csv").read_text("utf-8-sig").splitlines())
    return {row["student"]: row for row in rows}


def score_by_hand(student, cell, score, assignment=START):
    """As the Formgrader does. None is its Resolve button on a cell with no manual score."""
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        grade = gradebook.find_grade(cell, assignment, assignment, student)
        grade.manual_score = score
        grade.needs_manual_grade = score is None and grade.auto_score is None
        gradebook.db.commit()


def page_of(student, assignment=START):
    return Path("feedback", student, assignment, f"{assignment}.html")


def text_of(page):
    return " ".join(BeautifulSoup(page.decode("utf-8"), "html.parser").main.get_text().split())
