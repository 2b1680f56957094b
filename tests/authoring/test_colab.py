import shutil
import subprocess
import sys

import nbformat
import pytest

from torchclinic import course
from torchclinic.authoring import build, colab
from torchclinic.cli import main
from torchclinic.packs import COURSE

LINK = "https://colab.research.google.com/github/ann/my.clinic/blob/main/notebooks/{}.ipynb"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    shutil.copytree(COURSE.notebooks, tmp_path / "notebooks")
    shutil.copy(course.ROOT / "README.md", tmp_path)
    shutil.copytree(COURSE.sources, tmp_path / "solutions" / "src")
    monkeypatch.setitem(vars(COURSE), "root", tmp_path)
    monkeypatch.delattr(build, "_executed")
    return lambda: {
        p.stem: p.read_text("utf-8") for p in tmp_path.rglob("*.*") if ".py" not in p.name
    }


def test_one_setting_turns_every_link_on_and_off(copy):
    assert main(["build", "--repo", ""]) == 0
    before = copy()
    assert not any("colab.research.google.com/github" in text for text in before.values())
    for repo in ("other/one", "ann/my.clinic"):
        assert main(["build", "--repo", repo]) == 0
    after = copy()
    for chapter in COURSE.chapters:
        assert LINK.format(chapter.stem) in after[chapter.stem]
        assert after["README"].count(LINK.format(chapter.stem)) == 1
        assert "git+https://github.com/ann/my.clinic" in after[chapter.stem]
    assert not any("other/one" in text for text in after.values())
    assert main(["build", "--repo", ""]) == 0 and copy() == before


@pytest.mark.parametrize(
    "repo", ["ann", "a/b/c", 'a/b"', "a/..", "a/b.git", "https://x/a", "a/b\n"]
)
def test_what_is_no_repository_changes_nothing(repo, copy, capsys):
    before = copy()
    assert main(["build", "--repo", repo]) == 2
    assert "OWNER/NAME" in capsys.readouterr().err and copy() == before


@pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda c: c.stem)
def test_the_first_cell_does_nothing_outside_colab(chapter, monkeypatch):
    first = nbformat.read(chapter.notebook, 4).cells[0]
    monkeypatch.delattr(subprocess, "run")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    exec(first.source, {})
    assert first.id == colab.INSTALL
    monkeypatch.setitem(sys.modules, "google.colab", object())
    with pytest.raises((RuntimeError, AttributeError), match="wheel|run"):
        exec(first.source, {})
