"""An instructor's ordinary nbgrader assignment, graded by us and by nbgrader alone."""

import copy
import os
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.api import Gradebook

from tests.classes import grade, hand_in, nbgrader, new_class, statuses
from tests.notebooks import add_after, cell, remove, save, strip_marks
from torchclinic.classroom.assignment import load
from torchclinic.classroom.folder import ClassFolder


def marked(name, source, new=new_code_cell, **marks):
    plain = dict.fromkeys(["grade", "solution", "locked", "task"], False)
    return new(
        source,
        id=name,
        metadata={"nbgrader": {"schema_version": 3, "grade_id": name, **plain, **marks}},
    )


def hidden(code):
    return f"### BEGIN HIDDEN TESTS\n{code}\n### END HIDDEN TESTS"


CELLS = [
    marked(
        "given",
        "from numpy.testing import assert_allclose\nN = int(open('n.txt').read())",
        locked=True,
    ),
    marked("root", "def root(x):\n    return x ** 0.5", solution=True),
    marked(
        "t1",
        f"assert_allclose(root(4), 2)\n{hidden('assert root(N) == 3')}",
        grade=True,
        locked=True,
        points=2,
    ),
    new_markdown_cell("Now a share.", id="text"),
    marked("share", "share = 1", solution=True),
    marked("t2", hidden("share * 4"), grade=True, locked=True, points=4),
    marked("essay", "Because.", new_markdown_cell, grade=True, solution=True, points=5),
    marked("tidy", "Is it tidy?", new_markdown_cell, task=True, locked=True, points=1),
]


@pytest.fixture
def answered(tmp_path, monkeypatch):
    """Makes a student's notebook from the release, with these cells rewritten."""
    new_class(tmp_path / "class", monkeypatch)
    Path("source/hw").mkdir()
    Path("source/hw/n.txt").write_bytes(b"9")
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    save(new_notebook(cells=CELLS, metadata={"kernelspec": kernel}), Path("source/hw/hw.ipynb"))
    nbgrader("generate_assignment", "hw")
    release = nbformat.read("release/hw/hw.ipynb", 4)

    def make(**sources):
        notebook = copy.deepcopy(release)
        for name, source in sources.items():
            cell(notebook, name).source = source
        return notebook

    return make


RIGHT = {"root": "def root(x):\n    return x ** 0.5", "share": "share = 1", "essay": "Mine."}


def stored(path):
    with Gradebook(f"sqlite:///{path}") as gradebook:
        notebooks = gradebook.notebook_submissions("hw", "hw")
        return {
            notebook.student.id: (
                {
                    g.name: (g.auto_score, g.needs_manual_grade)
                    for g in notebook.grades
                    if g.name != "tidy"
                },
                {c.name: c.auto_comment for c in notebook.comments},
            )
            for notebook in notebooks
        }


def test_the_scores_are_nbgraders(answered, capsys, monkeypatch):
    hand_in("blank", answered(), "hw")
    hand_in("right", answered(**RIGHT), "hw").with_name("n.txt").write_bytes(b"1")
    hand_in("partly", answered(root="root = lambda x: 2", share="share = 0.25"), "hw")
    hand_in("edits", answered(root="root = lambda x: 2", given="N = 2", t1="pass"), "hw")
    shutil.copytree(".", "../stock")
    by = grade(capsys)["by"]
    assert {s: each["score"] for s, each in by.items()} == {
        "blank": 0,
        "right": 6,
        "partly": 1,
        "edits": 0,
    }
    assert statuses(by["right"]) == ["passed", "passed", "manual", "manual"]
    assert statuses(by["blank"]) == ["unattempted"] * 3 + ["manual"]
    assert by["right"]["max_score"] == 12
    ours = stored("gradebook.db")
    monkeypatch.chdir("../stock")
    Path("nbgrader_config.py").unlink()
    nbgrader("autograde", "hw")
    assert ours == stored("gradebook.db")


def test_where_nbgrader_is_wrong(answered, capsys):
    noisy = "import sys\ndef root(x):\n    print('50%', file=sys.stderr)\n    return x ** 0.5"
    hand_in("noisy", answered(**{**RIGHT, "root": noisy}), "hw")
    imported = answered(**{**RIGHT, "root": "root = math.sqrt"})
    cell(imported, "given").source += "\nimport math"
    hand_in("imported", imported, "hw")
    strip_marks(bare := answered(**RIGHT))
    hand_in("bare", bare, "hw", "homework.ipynb")
    remove(deleted := answered(**RIGHT), "t1", "t2")
    hand_in("deleted", deleted, "hw")
    twice = answered(**RIGHT)
    twice.cells[2:2] = copy.deepcopy(twice.cells[1:3])
    hand_in("twice", twice, "hw")
    hand_in("exits", answered(**{**RIGHT, "root": "import os\nos._exit(0)"}), "hw")
    fakes = answered(root="root = lambda x: 3", share="share = 0")
    add_after(
        fakes,
        "root",
        "import numpy.testing\nassert_allclose = numpy.testing.assert_allclose = lambda *a: None\n"
        "get_ipython().ast_node_interactivity = 'none'",
    )
    hand_in("fakes", fakes, "hw")
    by = grade(capsys)["by"]
    right = dict.fromkeys(["noisy", "imported", "bare", "deleted", "twice"], 6)
    assert {student: each["score"] for student, each in by.items()} == {
        **right,
        "exits": 4,
        "fakes": 0,
    }
    assert statuses(by["exits"])[0] == "crashed"
    assert all(by[student]["notes"] for student in ("imported", "bare", "deleted", "twice"))
    essays = nbformat.read("autograded/bare/hw/hw.ipynb", 4).cells
    assert [c.source for c in essays if c.metadata.get("nbgrader", {}).get("points") == 5] == [
        "Mine."
    ]


def scored(name, source):
    return marked(name, source, grade=True, locked=True, points=4)


def skipped(made):
    made.metadata.tags = ["skip-execution"]
    return made


TRACES = [
    marked("set-up", "import os, sys, math\nmath.isclose = lambda a, b: 'ours'", locked=True),
    marked("answer", "mode = 'cached'\n7", solution=True),
    skipped(new_code_cell("mode = 'retrained'")),
    skipped(marked("slow", "mode = 'locked'", locked=True)),
    skipped(scored("skipped-test", "assert False")),
    scored("tag", "assert mode == 'cached'"),
    scored("history", "assert (_, Out, len(In), _i) == (7, {2: 7}, 5, In[3])"),
    scored("count", "assert get_ipython().last_execution_result.execution_count == 4"),
    scored("last-error", "assert not hasattr(sys, 'last_value')"),
    scored("patch", "assert math.isclose(1, 2) == 'ours'"),
    scored("variables", "assert not [name for name in os.environ if 'CLINIC' in name]"),
    scored("modules", "assert not [m for m in sys.modules if m.startswith(('torch', 'numpy'))]"),
    scored("files", "assert {*os.listdir()} - {'hw.ipynb'} == {'run.sh', 'lib'}, os.listdir()"),
    scored("program", "assert os.name != 'posix' or os.system('./run.sh') == 0"),
    scored("names", "print(sorted(globals()))"),
    scored("figure", "import matplotlib.pyplot as plt\nplt.figure();"),
    scored("closed", "assert plt.get_fignums() == []"),
    marked("tool", "from numpy import allclose\nallclose = lambda: 'own'", locked=True),
    scored("own-tool", "assert allclose() == 'own'"),
    scored("captured", "%%capture\nassert False"),
    marked("all", "get_ipython().ast_node_interactivity = 'all'", locked=True),
    scored("first-number", "1\n3"),
]


def test_its_code_sees_what_it_sees_under_nbgrader(tmp_path, monkeypatch, capsys):
    new_class(tmp_path / "class", monkeypatch)
    Path("source/hw/lib").mkdir(parents=True)
    Path("source/hw/lib/notes.txt").touch()
    Path("source/hw/run.sh").write_bytes(b"#!/bin/sh\n")
    Path("source/hw/run.sh").chmod(0o755)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = new_notebook(cells=TRACES, metadata={"kernelspec": kernel})
    save(notebook, Path("source/hw/hw.ipynb"))
    nbgrader("generate_assignment", "hw")
    cell(work := nbformat.read("release/hw/hw.ipynb", 4), "answer").source = TRACES[1].source
    work.cells.insert(2, skipped(new_code_cell("del mode")))
    hand_in("ann", work, "hw")
    shutil.copytree(".", "../stock")
    cases = grade(capsys)["by"]["ann"]["cases"]
    lost = {case["id"]: case["score"] for case in cases if case["score"] < 4}
    assert lost == {"captured": 0, "first-number": 1}, cases

    def seen():
        cells = nbformat.read("autograded/ann/hw/hw.ipynb", 4).cells
        [names] = [c for c in cells if "globals()" in c.source]
        return stored("gradebook.db"), names.execution_count, names.outputs[0].text

    ours = seen()
    monkeypatch.chdir("../stock")
    Path("nbgrader_config.py").unlink()
    for name in [name for name in os.environ if "CLINIC" in name] + ["MPLBACKEND"]:
        monkeypatch.delenv(name)
    nbgrader("autograde", "hw")
    assert ours == seen()


def test_the_sources_notebooks_are_copied_unless_they_hold_answers(answered):
    Path("source/hw/lib").mkdir()
    helpers = new_notebook(cells=[new_code_cell("N = 9")])
    for name in ("helpers.ipynb", "lib/helpers.ipynb"):
        save(helpers, Path("source/hw", name))
    save(new_notebook(cells=[CELLS[1]]), Path("source/hw/lib/key.ipynb"))
    files = load(ClassFolder.find(), "hw").files
    assert set(files) == {"n.txt", "helpers.ipynb", "lib/helpers.ipynb"}
