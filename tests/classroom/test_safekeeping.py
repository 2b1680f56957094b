"""Nothing that a class depends on is written over, and a lost gradebook is noticed."""

import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from tests.classes import START, exported, grade, hand_in, nbgrader, new_class, run, score_by_hand
from tests.notebooks import FIRST, blank
from torchclinic.classroom.backups import Backups
from torchclinic.cli import main


@pytest.fixture
def root(tmp_path, monkeypatch, capsys):
    made = new_class(tmp_path / "class", monkeypatch)
    hand_in("ann", blank())
    grade(capsys)
    score_by_hand("ann", f"check-{FIRST}", 0.5)
    assert exported(capsys)["ann"]["score"] == "0.5"
    return made


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_no_command_writes_over_or_into_what_a_class_depends_on(root, tmp_path, capsys):
    shutil.copytree(root, tmp_path / "other")
    shutil.move("submitted/ann", tmp_path / "ann")
    Path("submitted/ann").symlink_to(tmp_path / "ann")
    (tmp_path / "link.csv").symlink_to(root / "gradebook.db")
    Path("plugin.py").touch()
    before = contents(tmp_path)
    for target in [
        *("gradebook.db", "gradebook.db-journal", "nbgrader_config.py", "plugin.py"),
        *(".torchclinic/class.json", f"source/{START}/marks.csv", "source/new/marks.csv"),
        *(
            f"release/{START}/marks.csv",
            "feedback/ann/marks.csv",
            "reports/../autograded/marks.csv",
        ),
        *(f"submitted/ann/{START}/{START}.ipynb", f"../ann/{START}/marks.csv", "../link.csv"),
        "../other/gradebook.db",
    ]:
        assert "Nothing was written" in run(capsys, "export", "-o", target, status=2), target
    assert "depends on" in run(capsys, "gradescope", "00", "-o", "source/a.zip", status=2)
    assert "depends on" in run(capsys, "init", "submitted/bo", status=2)
    assert main(["init", f"source/{START}", "--reset", "00"]) == 2
    with pytest.raises(AssertionError, match="depends on"):
        nbgrader("export", "--to", "gradebook.db")
    assert contents(tmp_path) == before


def replace_by_a_new_one(path):
    path.unlink()
    nbgrader("generate_assignment", START, "--force")


@pytest.mark.parametrize(
    "lose",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"student,score\n" * 100),
        lambda path: os.truncate(path, 10_000),
        replace_by_a_new_one,
    ],
)
def test_a_lost_gradebook_is_reported_with_the_way_back(root, capsys, lose):
    lose(root / "gradebook.db")
    backup = max(root.glob(".torchclinic/backups/gradebook/*.db"))
    for command in (["grade"], ["export", "-o", "marks.csv"], ["init", ".", "--chapters", "00"]):
        assert str(backup) in run(capsys, *command, status=2)
    shutil.copy(backup, "gradebook.db")
    assert grade(capsys)["by"]["ann"]["score"] == 0.5


def test_an_older_backup_catches_up_and_a_class_can_start_anew(root, capsys):
    backup = max(root.glob(".torchclinic/backups/gradebook/*.db"))
    run(capsys, "points", "00", FIRST, "4")
    grade(capsys)
    shutil.copy(backup, "gradebook.db")
    assert [grade(capsys)["by"]["ann"][key] for key in ("score", "max_score")] == [2, 6]
    Path("gradebook.db").unlink()
    shutil.rmtree(backup.parent)
    assert "There is no backup" in run(capsys, "grade", status=2)
    shutil.rmtree(".torchclinic/results")
    assert grade(capsys)["by"]["ann"]["score"] == 0
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        assert gradebook.find_assignment(START).max_score == 6


def test_the_latest_backups_are_kept_and_each_days_last(tmp_path):
    backups, folder = Backups(tmp_path / "a.db", tmp_path), tmp_path / "backups" / "gradebook"
    folder.mkdir(parents=True)
    for name in ("2026-01-01-090000.db", "2026-01-01-170000.db"):
        (folder / name).touch()
    database = sqlite3.connect(tmp_path / "a.db")
    for number in range(15):
        database.execute(f"create table t{number} (a)")
        backups.take()
        backups.take()
    oldest, *recent = sorted(folder.iterdir())
    assert oldest.name == "2026-01-01-170000.db" and len({p.read_bytes() for p in recent}) >= 10
    assert len(recent) <= 11  # midnight may have passed
    assert len(sqlite3.connect(recent[-1]).execute("select * from sqlite_master").fetchall()) == 15
