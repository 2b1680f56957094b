"""Copies of 00_start for tests to edit."""

import json

import nbformat
from nbformat.v4 import new_code_cell

from torchclinic.packs import COURSE

FIRST, SECOND, THIRD = (
    "copied-call-does-not-exist",
    "new-torch-called-too-old",
    "laptop-gpu-sits-idle",
)


def blank():
    return nbformat.read(COURSE.notebooks / "00_start.ipynb", 4)


def solved_with_lesson():
    return nbformat.read(COURSE.solutions / "00_start.ipynb", 4)


def solved():
    """The solution without its lesson, which makes it quick to run."""
    notebook = solved_with_lesson()
    setup = next(c for c in notebook.cells if "import check" in c.source)
    notebook.cells = [c for c in notebook.cells if c is setup or not c.id.startswith("lesson-")]
    return notebook


def cell(notebook, cell_id):
    return next(c for c in notebook.cells if c.get("id") == cell_id)


def add_after(notebook, cell_id, source):
    added = new_code_cell(source)
    notebook.cells.insert(notebook.cells.index(cell(notebook, cell_id)) + 1, added)
    return added


def remove(notebook, *cell_ids):
    notebook.cells = [c for c in notebook.cells if c.id not in cell_ids]


def strip_marks(notebook):
    notebook.metadata, notebook.nbformat_minor = {}, 0
    for each in notebook.cells:
        each.metadata = {}
        del each["id"]


def save(notebook, path, encoding="utf-8"):
    path.write_text(json.dumps(notebook, ensure_ascii=False), encoding=encoding)
    return path
