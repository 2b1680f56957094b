"""An instructor's own pack, from `pack new` to marks."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.classes import grade, hand_in, page_of, run, text_of
from tests.notebooks import add_after, cell, save, strip_marks
from torchclinic.classroom.assignment import load
from torchclinic.classroom.folder import ClassFolder
from torchclinic.cli import main
from torchclinic.errors import ClinicError
from torchclinic.packs.carrying import as_cell, carried_by, contents, unpacked

STEM, CASE = "robots_01_first", "robots--columns-are-not-centred"
CHAPTER = "solutions/src/01_first.py"
CHECK = "robots/cases/first/columns_are_not_centred.py"
ANSWERS = "tests/answers/first/columns_are_not_centred.py"
RIGHT = "def centre(x):\n    return x - x.mean(0)"
BY_SAMPLE = "def centre(x):\n    return x - x.mean(1, keepdim=True)"


@pytest.fixture
def pack(tmp_path):
    assert main(["pack", "new", "Robots"]) == 0
    yield tmp_path / "Robots"
    sys.modules.pop("robots", None)


@pytest.fixture
def teaching(pack, tmp_path, monkeypatch):
    assert main(["class", "init", "class", "--pack", str(pack)]) == 0
    monkeypatch.chdir(tmp_path / "class")
    return tmp_path / "class"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def answered(answer):
    notebook = nbformat.read(Path("release", STEM, f"{STEM}.ipynb"), 4)
    cell(notebook, CASE).source = answer
    return notebook


def test_a_new_pack_is_sound_and_builds(pack, capsys):
    edit(pack / CHAPTER, "import torch\n", "# %matplotlib inline\nimport torch\n")
    assert main(["pack", "check", str(pack)]) == 0
    assert main(["pack", "new", str(pack)]) == 2
    assert main(["pack", "build", str(pack)]) == 0
    assert main(["check", str(pack / "solutions")]) == 0
    assert "x.mean(dim=0)\\n" not in (pack / f"notebooks/{STEM}.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("pack.toml", "interface = 1", "interface = 2", "for a newer Torch Clinic"),
        ("pack.toml", '"robots"', '"json"', "not the name of another"),
        ("pack.toml", '"robots"', "robots", "not TOML"),
        (CHAPTER, "x - x.mean()", "x - x.mean(0)", "`starter` passes"),
        (CHAPTER, "x - x.mean(dim=0)", "x", "`solution` gets the diagnosis 'wrong-values'"),
        (CHAPTER, "import check, ", "import ", "from torchclinic import check"),
        (CHAPTER, "table.sum(), ", "1 / 0, ", "ZeroDivisionError"),
        (CHECK, "import torch\n", "import torch(\n", "SyntaxError"),
        (CHECK, "    minutes=3,\n", "", "line 31: It raised TypeError"),
        (CHECK, "CASE = ", "case = ", "defines no case"),
        (ANSWERS, '"by-sample"', '"by-row"', "no answer gets the diagnosis 'by-sample'"),
        (ANSWERS, "@right\n", "", "at least two"),
        (ANSWERS, "STARTER", "FIRST", "add `STARTER"),
        (ANSWERS, "import torch\n", "import torch, torchclinic.cards\n", "not in interface 1"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_wrong_is_named_with_its_file(pack, capsys, file, old, new, complaint):
    edit(pack / file, old, new)
    capsys.readouterr()
    assert main(["pack", "check", str(pack), "--seeds", "1"]) in (1, 2)
    said = "".join(capsys.readouterr())
    assert complaint in said and str(Path("Robots", file)) in said


def test_a_students_notebook_needs_nothing_beside_it(pack, teaching, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("TORCHCLINIC_PACKS")
    notebook = answered(BY_SAMPLE)
    carried = contents(carried_by(cell(notebook, "pack").source))
    assert not [n for n, text in carried.items() if b"x - x.mean(dim=0)" in text or "tests" in n]
    shutil.rmtree(pack)
    (home := tmp_path / "home").mkdir()
    setup = next(c.source for c in notebook.cells if "import check" in c.source)
    code = [cell(notebook, "pack").source, setup, RIGHT, f"hint({CASE!r})"]
    code += [cell(notebook, f"check-{CASE}").source, "progress()"]
    alone = {"cwd": home, "encoding": "utf-8", "text": True}
    said = subprocess.check_output([sys.executable, "-X", "utf8", "-c", "\n".join(code)], **alone)
    assert "Hint 1 of 2" in said and "Solved: My features" in said and f"{STEM}  " in said

    strip_marks(notebook)
    capsys.readouterr()
    assert main(["check", "--json", str(save(notebook, home / "mine.ipynb"))]) == 1
    [[result]] = [each["cases"] for each in json.loads(capsys.readouterr().out)["notebooks"]]
    assert (result["id"], result["mistake"]) == (CASE, "by-sample")


def test_a_class_is_graded_by_the_instructors_checks_as_they_are_now(pack, teaching, capsys):
    assert [path.name for path in Path("release").iterdir()] == [STEM]
    hand_in("right", answered(RIGHT), STEM)
    hand_in("wrong", answered(BY_SAMPLE), STEM)

    forged, path = answered(BY_SAMPLE), f"robots/{CHECK}"
    files = contents(carried_by(cell(forged, "pack").source))
    files[path] = files[path].replace(b"    yours, _ =", b"    return\n    yours, _ =")
    cell(forged, "pack").source = as_cell(files) + "\npass"
    replacing = """import dataclasses, robots.cases.first.columns_are_not_centred as it
it.CASE = dataclasses.replace(it.CASE, check=lambda answer, _: answer or answer())"""
    add_after(forged, CASE, replacing)
    hand_in("forger", forged, STEM)

    def scores():
        report = grade(capsys)
        return {name: each["score"] for name, each in report["by"].items()}, report["graded"]

    assert scores() == ({"right": 1, "wrong": 0, "forger": 0}, 3)
    assert scores()[1] == 0
    run(capsys, "feedback")
    assert "You centre each sample" in text_of(Path("reports", f"{STEM}.html").read_bytes())
    assert f'hint("{CASE}")' in text_of(page_of("wrong", STEM).read_bytes())

    edit(pack / CHECK, "    if trial.close(yours, x - x.mean(1", "    return\n    if (x.mean(1")
    edit(pack / CHECK, "import torch\n", "import torch(\n")
    assert CHECK in grade(capsys, status=2)["errors"][0]
    edit(pack / CHECK, "import torch(\n", "import torch\n")
    assert scores() == ({"right": 1, "wrong": 1, "forger": 1}, 3)

    pack.rename(pack.with_name("moved"))
    assert scores() == ({"right": 1, "wrong": 1, "forger": 1}, 0)


def test_a_pack_stands_beside_our_chapters_and_travels_in_the_assignment(pack, teaching):
    assert main(["class", "init", ".", "--chapters", "00", "--pack", str(pack)]) == 0
    assert ClassFolder(teaching).assignments() == ["00_start", STEM]
    sent = load(ClassFolder(teaching), STEM)
    [master] = type(sent).from_json(json.loads(json.dumps(sent.as_json()))).masters
    [root] = unpacked(*master.packs)
    assert (root / CHECK).read_bytes() == (pack / CHECK).read_bytes()
    assert not (root / "solutions").exists()


@pytest.mark.parametrize("name", ["../a/b", "/a/b", "a", "a/../../b", "C:/a"])
def test_a_carried_file_stays_in_its_folder(name):
    with pytest.raises(ClinicError, match="damaged"):
        unpacked(carried_by(as_cell({name: b""})))
