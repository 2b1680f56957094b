"""`class assign`: one notebook from cases of any chapters and packs."""

import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.classes import grade, hand_in, run
from tests.notebooks import FIRST, SECOND, add_after, blank, cell, remove, save, strip_marks
from torchclinic.authoring.source import read_sources
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.belonging import Belonging
from torchclinic.cli import main
from torchclinic.notebookio.cells import cell_ids, squeezed
from torchclinic.notebookio.listing import homework_of
from torchclinic.packs import COURSE, read_pack

# The first two both call their answer `prepare`, and the third has another `device` than they.
HEAD, SEEDS, MOVE = "new-head-stays-random", "seeded-runs-still-differ", "tensor-stays-on-cpu"
OWN = "robots--columns-are-not-centred"
CASES = HEAD, MOVE, SEEDS, OWN


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("homework")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHCLINIC_PACKS", "")
        patch.setattr(sys, "path", list(sys.path))
        patch.chdir(root)
        assert main(["pack", "new", "robots"]) == 0
        assert main(["class", "init", ".", "--chapters", "00", "--pack", "robots"]) == 0
        assert main(["class", "assign", "week3", "--cases", ", ".join(CASES)]) == 0
    return root


@pytest.fixture(autouse=True)
def course(made, tmp_path):
    shutil.copytree(made, tmp_path / "class")
    os.chdir(tmp_path / "class")


def released(name="week3"):
    return nbformat.read(f"release/{name}/{name}.ipynb", 4)


def answered(*cases):
    notebook, source = released(), nbformat.read("source/week3/week3.ipynb", 4)
    for case in cases:
        cell(notebook, case).source = cell(source, case).source
    return notebook


def own_check(capsys, notebook):
    (folder := Path("../home")).mkdir(exist_ok=True)
    capsys.readouterr()
    main(["check", "--json", str(save(notebook, folder / "mine.ipynb"))])
    [result] = json.loads(capsys.readouterr().out)["notebooks"]
    return result


def verdicts(result):
    return [(case["id"], case["status"], case["score"]) for case in result["cases"]]


def test_the_students_check_and_the_class_agree_after_points_and_drops(capsys):
    run(capsys, "points", "week3", HEAD, "2.5")
    ann = answered(HEAD, MOVE, OWN)
    remove(ann, f"check-{HEAD}")
    cell(ann, MOVE).source += "\n\n\nassert device.type == 'sim'"
    add_after(ann, f"check-{SEEDS}", "prepare(0)")
    strip_marks(ann)
    hand_in("ann", ann, "week3")
    wanted = [(HEAD, "passed", 2.5), (MOVE, "passed", 1), (SEEDS, "unattempted", 0)]
    wanted.append((OWN, "passed", 1))
    mine = own_check(capsys, ann)
    assert (mine["chapter"], mine["max_score"], verdicts(mine)) == ("week3", 5.5, wanted)
    assert verdicts(grade(capsys, "week3")["by"]["ann"]) == wanted

    run(capsys, "drop", "week3", SEEDS, MOVE)
    run(capsys, "points", "week3", OWN, "3")
    assert homework_of(released()).points == {HEAD: 2.5, OWN: 3}
    assert not [c for c in released().cells if MOVE in c.id or SEEDS in c.id]
    assert verdicts(grade(capsys, "week3")["by"]["ann"]) == [wanted[0], (OWN, "passed", 3)]


def test_an_edit_of_a_packs_check_reaches_the_homework(capsys):
    before = cell(released(), "pack-robots").source
    with Path("robots/robots/cases/first/columns_are_not_centred.py").open("ab") as check:
        check.write(b"# edited\n")
    run(capsys, "points", "week3", HEAD, "2")
    assert cell(released(), "pack-robots").source != before


def test_import_tells_homework_from_chapters_and_from_other_homework(capsys):
    run(capsys, "assign", "one", "--cases", f"{FIRST},{SECOND}")
    run(capsys, "assign", "two", "--cases", FIRST, "--cases", SECOND)
    notebooks = {"00_start": blank(), **{name: released(name) for name in ("one", "two", "week3")}}
    run(capsys, "points", "one", FIRST, "4")
    for assignment in notebooks:
        belonging = Belonging(ClassFolder.find(), assignment)
        for name, notebook in copy.deepcopy(notebooks).items():
            notebook.cells[0].source += "\nBy Ann"
            assert belonging.of_notebook(save(notebook, Path("x.ipynb"))) == name
            strip_marks(notebook)
            assert belonging.of_notebook(save(notebook, Path("x.ipynb"))) == name
        notebook = copy.deepcopy(notebooks[assignment])
        notebook.cells = [c for c in notebook.cells if "nbgrader" in c.metadata]
        strip_marks(notebook)
        assert belonging.of_notebook(save(notebook, Path("x.ipynb"))) == assignment


@pytest.mark.parametrize(
    ("name", "cases", "said"),
    [
        ("new", "new-head-stays-randon", f"Did you mean '{HEAD}'"),
        ("new", "columns-are-not-centred", f"Did you mean '{OWN}'"),
        ("new", "drones--fall", "no pack 'drones'"),
        ("new", f"{HEAD},{MOVE},{HEAD}", "named twice"),
        ("WEEK3", HEAD, "already has the assignment week3"),
        ("01_tensors", HEAD, "name of a chapter"),
        *((bad, HEAD, "cannot name") for bad in ("../up", "a/b", "a b", "a+b", "", "..", "nul")),
    ],
)
def test_a_bad_request_is_named_and_changes_nothing(capsys, name, cases, said):
    before = {path: path.read_bytes() for path in Path().rglob("*.ipynb")}
    assert said in run(capsys, "assign", name, "--cases", cases, status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*.ipynb")} == before


STUDENT = """
import json, sys, torchclinic
from torchclinic.errors import ClinicError

assert torchclinic.__file__.startswith(sys.argv[1])
torchclinic.hint("{own}")  # before any cell has brought the pack
for cell in json.load(open("mine.ipynb", encoding="utf-8"))["cells"]:
    if cell["cell_type"] == "code" and cell["id"] in {cells}:
        exec(cell["source"])
progress()
for case in ("{own}", "{course}"):
    starter(case)
    try:
        solution(case)
    except ClinicError as error:
        print(error)
"""


def test_the_class_wheel_has_the_packs_and_no_solution(capsys, tmp_path):
    run(capsys, "wheel", "-o", "dist")
    [path] = Path("dist").iterdir()
    shutil.unpack_archive(path, site := tmp_path / "site", "zip")
    texts = []
    for file in filter(Path.is_file, site.rglob("*")):
        cells = nbformat.read(file, 4).cells if file.suffix == ".ipynb" else []
        texts += [c.source for c in cells] or [file.read_text("utf-8", "replace")]
    text = squeezed("".join(texts))
    for source in (*read_sources(COURSE), *read_sources(read_pack(Path("robots")))):
        for block in source.cases:
            assert squeezed(block.starter) in text and squeezed(block.solution) not in text

    save(answered(OWN), tmp_path / "mine.ipynb")
    cells = "pack-robots", "homework", "set-up", *cell_ids(OWN)
    code = STUDENT.format(own=OWN, course=HEAD, cells=cells)
    env = {**os.environ, "PYTHONPATH": str(site), "TORCHCLINIC_PACKS": "", "PYTHONUTF8": "1"}
    command = sys.executable, "-c", code, str(site)
    said = subprocess.check_output(command, cwd=tmp_path, env=env, encoding="utf-8")
    assert "Hint 1 of" in said and "Solved 1 of 4 cases" in said and "in `week3.ipynb`" in said
    assert said.count("Starter:") == said.count("since it is set for a class") == 2


def test_a_homework_needs_a_case(capsys):
    with pytest.raises(SystemExit):
        run(capsys, "assign", "new", "--cases", " , ")
    assert "--cases: name at least one" in capsys.readouterr().err
