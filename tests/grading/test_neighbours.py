"""What `check` copies from beside a notebook."""

import os
import shutil
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tests.classes import new_class
from tests.notebooks import FIRST, cell, save, solved
from torchclinic.grading.grade import grade
from torchclinic.grading.neighbours import neighbours
from torchclinic.grading.options import Settings
from torchclinic.packs import COURSE
from torchclinic.zipping import zipped


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def beside(code=""):
    Path("x.ipynb").touch()
    found = neighbours(Path("x.ipynb"), code)
    return set(found.files) - {"x.ipynb"}, "\n".join(found.notes)


def test_data_packages_and_notebooks_are_there_and_stay_as_they_were():
    write({"my data/a.txt": b"200", "mine/__init__.py": b"B = 50", "log.txt": b"kept"})
    save(new_notebook(cells=[new_code_cell("C = 5")]), Path("helpers.ipynb"))
    cell(notebook := solved(), FIRST).source = (
        "import glob\nfrom mine import B\n%run helpers.ipynb\nopen('log.txt', 'w').close()\n"
        "A = int(open(glob.glob('*/a.txt')[0]).read())\n"
        "def to_fractions(pixels):\n    return pixels.float() / (A + B + C)"
    )
    result = grade(save(notebook, Path("x.ipynb")), Settings())
    assert (result.score, result.notes) == (3, [])
    assert Path("log.txt").read_bytes() == b"kept"


def test_of_a_large_folder_what_is_named_is_taken_and_the_rest_is_listed(monkeypatch):
    write({f"photos/{number}": b"" for number in range(2001)})
    write({"tool.py": b"open('zz/table.csv')", "zz/table.csv": b"1", "small.txt": b"1"})
    for name, size in {"film.mp4": 10**8, "huge.bin": 2 * 10**9}.items():
        with open(name, "wb") as file:
            file.truncate(size)
    stat, looks = os.stat, []
    monkeypatch.setattr(os, "stat", lambda *a, **k: looks.append(a) or stat(*a, **k))
    files, notes = beside("import tool\nopen('huge.bin')")
    assert files == {"tool.py", "zz/table.csv", "small.txt"} and len(looks) < 200
    assert "does not name it: film.mp4, photos." in notes and "1,000 MB: huge.bin." in notes
    assert len(beside("ImageFolder('photos')")[0]) > 2001


@pytest.mark.parametrize("where", [".", "class", "course"])
def test_no_solution_or_source_is_taken_even_by_name(where, tmp_path, monkeypatch):
    new_class(tmp_path / "class", monkeypatch)
    write({"submitted/ann/hw/work.py": b"secret", "source/hw/key.py": b"secret"})
    monkeypatch.chdir(tmp_path)
    write({"course/solutions/src/00_start.py": b"secret", "course/tests/answers/a.py": b"secret"})
    write({"autograder.zip": zipped({"run_autograder": b"secret"})})
    shutil.copy(COURSE.solutions / "00_start.ipynb", "key.ipynb")
    monkeypatch.chdir(where)
    files, notes = beside(" ".join(os.listdir()))
    assert {Path(name).name for name in files} <= {"nbgrader_config.py", "00_start.ipynb"}
    assert all("release" in name for name in files if name.endswith(".ipynb"))
    assert "may hold solutions" in notes


@pytest.mark.skipif(os.name != "posix", reason="makes a link and a pipe")
def test_links_pipes_and_a_homes_hidden_files_are_left_out(tmp_path, monkeypatch):
    write({".keys/key": b"secret"})
    os.symlink(".keys", "link")
    os.mkfifo("pipe")
    assert beside()[0] == set() and beside("'.keys/key'")[0] == {".keys/key"}
    monkeypatch.setenv("HOME", str(tmp_path.resolve()))
    files, notes = beside("'.keys/key' link pipe")
    assert not files and "link, pipe" in notes and ".keys" in notes
