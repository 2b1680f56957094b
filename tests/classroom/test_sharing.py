"""Moving a class, and sharing it, in the ways that docs/nbgrader.md gives."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.classes import START, exported, grade, hand_in, new_class, run, score_by_hand
from tests.notebooks import FIRST, blank, save, solved
from torchclinic.classroom.folder import ClassFolder
from torchclinic.course import PACKAGE


def test_a_class_that_moves_keeps_its_secret_and_its_marks(tmp_path, monkeypatch, capsys):
    old = new_class(tmp_path / "old", monkeypatch)
    hand_in("ann", blank()).with_name("timestamp.txt").write_bytes(b"2026-01-01 00:00:00 UTC")
    hand_in("bo", solved()).with_name("timestamp.txt").write_bytes(b"2026-01-02 00:00:00 UTC")
    run(capsys, "due", START, "2026-01-01T12:00Z", "--penalty", "10%/day")
    grade(capsys)
    score_by_hand("ann", f"check-{FIRST}", 0.5)
    before, seed = exported(capsys), ClassFolder(old).seed(START)
    assert [row["score"] for row in before.values()] == ["0.5", "2.7"]

    archive = shutil.make_archive(str(tmp_path / "class"), "zip", old)  # no times, and no modes
    shutil.unpack_archive(archive, new := tmp_path / "another place")
    monkeypatch.chdir(new)
    shutil.rmtree(old)
    assert exported(capsys) == before and ClassFolder(new).seed(START) == seed
    assert grade(capsys)["graded"] == 0


def test_a_copy_without_the_hidden_folder_gets_no_new_secret(tmp_path, monkeypatch, capsys):
    root = new_class(tmp_path / "class", monkeypatch)
    shutil.rmtree(root / ".torchclinic")
    for command in ["grade"], ["init", ".", "--chapters", "00"]:
        assert "without its hidden folder" in run(capsys, *command, status=2)
    (root / ".torchclinic").mkdir()
    run(capsys, "init", ".", "--chapters", "00")


def others_can_read(path):
    return all(each.stat().st_mode & 0o005 == 0o005 for each in Path(path).resolve().parents)


@pytest.mark.skipif(
    sys.platform != "linux"
    or os.geteuid() != 0
    or not all(map(others_can_read, [sys.executable, PACKAGE])),
    reason="acts as two other users",
)
def test_two_accounts_work_in_one_folder(monkeypatch, capsys):
    staff, teacher, assistant = 61000, 61001, 61002

    def command(user, *words):
        (home := place / str(user)).mkdir(exist_ok=True)
        os.chown(home, user, user)
        done = subprocess.run(
            [sys.executable, "-m", "torchclinic", "class", *map(str, words)],
            user=user,
            group=user,
            extra_groups=[staff],
            umask=0o022,
            env={**os.environ, "HOME": str(home)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    with tempfile.TemporaryDirectory() as name:
        (place := Path(name)).chmod(0o755)
        new_class(place / "class", monkeypatch)
        sharing = (
            f"chgrp -R {staff} . && chmod -R g+rwX,o= . && find . -type d -exec chmod g+s {{}} +"
        )
        subprocess.run(sharing, shell=True, check=True)
        (download := place / "download").mkdir()
        for user, notebook in (teacher, blank()), (assistant, solved()):
            save(notebook, download / "ann.ipynb")
            command(user, "import", START, download)
            command(user, "grade")
            command(user, "feedback")
        assert exported(capsys)["ann"]["score"] == "3"
        monkeypatch.undo()
